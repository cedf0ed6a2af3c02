/** Internal: checkpoints as files. docs/internals/checkpoint-format.md describes them. */
@NullMarked
package io.psnode.shards.checkpoint;

import org.jspecify.annotations.NullMarked;
