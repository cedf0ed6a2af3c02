package io.psnode.shards.table;

import io.psnode.api.internal.TableDef;

/** What a new copy must know of a table besides its rows. See {@link TableMark}. */
public record TableState(
    TableDef table,
    long tick,
    long sketchTick,
    long step,
    long skipped,
    long evicted,
    boolean atMaxRows,
    long lastWrite,
    int syncGroup,
    long syncStep) {
  public static TableState unused(TableDef table) {
    return new TableState(table, 0, 0, 0, 0, 0, false, 0, 0, 0);
  }
}
