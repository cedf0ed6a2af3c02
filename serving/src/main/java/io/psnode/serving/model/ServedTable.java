package io.psnode.serving.model;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import io.psnode.serving.table.WeightTable;
import io.psnode.shards.optimizer.InitialValues;

/** A table that a replica shows, under the id that it has in its cluster or checkpoint. */
public record ServedTable(TableDef def, WeightTable rows, InitialValues initial) {
  public ServedTable(TableDef def, WeightTable rows) {
    this(def, rows, new InitialValues(def));
  }

  public ServedTable requireSparse() {
    if (def.dense()) {
      throw ErrorCode.INVALID.refusal("'" + def.name() + "' is a dense tensor, and has no rows");
    }
    return this;
  }
}
