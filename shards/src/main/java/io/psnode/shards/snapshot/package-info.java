/**
 * Internal: copy-on-write snapshots of a shard's rows, for building a new copy and for checkpoints.
 */
@NullMarked
package io.psnode.shards.snapshot;

import org.jspecify.annotations.NullMarked;
