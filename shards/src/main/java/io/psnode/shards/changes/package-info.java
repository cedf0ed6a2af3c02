/**
 * Internal: what a shard does for those who read a table's changes, or export it at one instant.
 * Start at {@link io.psnode.shards.changes.TableReaders}.
 */
@NullMarked
package io.psnode.shards.changes;

import org.jspecify.annotations.NullMarked;
