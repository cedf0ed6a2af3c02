package io.psnode.shards.storage;

import io.psnode.api.internal.TableDef;

/**
 * What one shard knows of a table besides its rows.
 *
 * @param tick counts changes to the rows; a row's stamp is the low half of this
 * @param sketchTick the same for the admission sketch
 * @param step the highest step number pushed, or the count of pushes that had none
 * @param deletionTick the tick of the latest deletion
 */
public record TableState(
    TableDef table,
    long tick,
    long sketchTick,
    long step,
    long deletionTick,
    long skipped,
    long evicted) {}
