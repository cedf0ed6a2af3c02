/** Internal: the rows of one copy of one shard, off the heap. */
@NullMarked
package io.psnode.shards.storage;

import org.jspecify.annotations.NullMarked;
