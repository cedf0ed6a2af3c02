package io.psnode.serving.table;

import io.psnode.api.internal.TableDef;
import java.util.Locale;

/** How a replica stores weights. The two narrow types keep a float32 scale with each row. */
public enum WeightType {
  FLOAT32(4),
  FLOAT16(2),
  INT8(1);

  final int bytes;

  WeightType(int bytes) {
    this.bytes = bytes;
  }

  /** As {@code --dtype} spells it. */
  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  int scaleBytes() {
    return this == FLOAT32 ? 0 : Float.BYTES;
  }

  /**
   * The type that a table gets when this one is asked for. Rounding is for embeddings: a dense
   * tensor's block has no common scale, {@code train} keeps a model's settings as text in a table,
   * and a very short row would not shrink.
   */
  public WeightType forTable(TableDef table) {
    boolean shrinks = bytes * table.dim() + scaleBytes() < Float.BYTES * table.dim();
    return shrinks && !table.dense() && !table.name().endsWith(".settings") ? this : FLOAT32;
  }
}
