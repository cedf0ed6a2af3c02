/**
 * Internal: the storage engine of one copy of a shard: it runs pulls, scans and atomic writes on
 * its tables. Start at {@link io.psnode.shards.store.RowStore}.
 */
@NullMarked
package io.psnode.shards.store;

import org.jspecify.annotations.NullMarked;
