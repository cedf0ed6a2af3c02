/** What a long, full load does to a cluster. */
@NullMarked
package io.psnode.bench.load;

import org.jspecify.annotations.NullMarked;
