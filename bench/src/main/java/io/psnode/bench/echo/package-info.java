/** Internal: the floor that a socket sets under a small pull. */
@NullMarked
package io.psnode.bench.echo;

import org.jspecify.annotations.NullMarked;
