/** Internal: how a node finds its cluster, joins or forms it, and joins again once removed. */
@NullMarked
package io.psnode.actors.membership;

import org.jspecify.annotations.NullMarked;
