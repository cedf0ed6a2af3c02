/** Internal: the actors of a running node, and how messages travel between them. */
@NullMarked
package io.psnode.actors.runtime;

import org.jspecify.annotations.NullMarked;
