/** Internal: the files of a checkpoint. docs/internals/checkpoint-format.md describes them. */
@NullMarked
package io.psnode.shards.checkpoint.format;

import org.jspecify.annotations.NullMarked;
