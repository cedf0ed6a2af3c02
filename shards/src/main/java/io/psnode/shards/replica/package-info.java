/** Internal: keeps the copies of one shard identical. No threads, sockets or clock. */
@NullMarked
package io.psnode.shards.replica;

import org.jspecify.annotations.NullMarked;
