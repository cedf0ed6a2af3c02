/**
 * Internal: the state machines that direct saves, restores, clones, a new cluster's start and the
 * last checkpoint.
 */
@NullMarked
package io.psnode.shards.checkpoint.leader;

import org.jspecify.annotations.NullMarked;
