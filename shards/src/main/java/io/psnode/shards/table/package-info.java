/**
 * Internal: one table within a shard: its rules, its counters, and the life cycle of its rows
 * (admission, expiry, eviction).
 */
@NullMarked
package io.psnode.shards.table;

import org.jspecify.annotations.NullMarked;
