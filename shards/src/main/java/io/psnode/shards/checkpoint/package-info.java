/** Internal: the folder of checkpoints: publishing, listing, pruning and loading them. */
@NullMarked
package io.psnode.shards.checkpoint;

import org.jspecify.annotations.NullMarked;
