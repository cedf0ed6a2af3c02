/** Internal: how a node finds a cluster through its seeds, and joins or forms it. */
@NullMarked
package io.psnode.actors.membership;

import org.jspecify.annotations.NullMarked;
