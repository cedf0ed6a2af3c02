/** Internal: what one copy of a shard does with requests. No threads, sockets or clock. */
@NullMarked
package io.psnode.shards.shard;

import org.jspecify.annotations.NullMarked;
