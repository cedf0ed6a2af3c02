package io.psnode.shards.table;

import org.jspecify.annotations.Nullable;

/**
 * Where one shard of a table stood when a checkpoint cut it.
 *
 * @param tick counts changes to the rows; a row's stamp is the low half of this
 * @param sketchTick the same for the admission sketch
 * @param step the highest step number pushed, or the count of pushes that had none
 * @param rows how many it had, changed or not
 * @param changesOnly whether the checkpoint holds only what changed since its base
 * @param atMaxRows see {@link RowLimit#reached()}
 * @param lastWrite see {@link Table#lastWrite}; null in a checkpoint from before it was kept
 */
public record TableMark(
    int tableId,
    long tick,
    long sketchTick,
    long step,
    long rows,
    boolean changesOnly,
    boolean atMaxRows,
    @Nullable Long lastWrite) {}
