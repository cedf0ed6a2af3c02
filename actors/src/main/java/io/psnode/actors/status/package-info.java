/** Internal: gathers every node's figures into the cluster's status. */
@NullMarked
package io.psnode.actors.status;

import org.jspecify.annotations.NullMarked;
