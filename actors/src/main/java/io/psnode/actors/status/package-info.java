/** Internal: gathers every node's figures into the cluster's status, and shows sizes and rows. */
@NullMarked
package io.psnode.actors.status;

import org.jspecify.annotations.NullMarked;
