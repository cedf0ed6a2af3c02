package io.psnode.shards.table;

import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.optimizer.InitialValues;
import io.psnode.shards.optimizer.TableOptimizer;
import io.psnode.shards.rows.RowLayout;
import java.util.List;

/** Which tables can exist, and how one may change. */
public final class TableRules {
  private static final List<String> WHEN_FULL = List.of("refuse", "skip", "evict");

  private TableRules() {}

  /** Checks everything and fills in default settings. Throws a refusal with code INVALID. */
  public static TableDef normalize(TableDef declared) {
    try {
      Limits.checkName("table", declared.name());
      if (declared.origin() != null) {
        Limits.checkName("table", declared.origin());
      }
      checkShape(declared);
      checkLifeCycle(declared);
    } catch (PsException.Invalid invalid) {
      throw Refusal.of(invalid);
    }
    return new TableDef(
        declared.id(),
        declared.name(),
        declared.dim(),
        List.copyOf(declared.shape()),
        declared.dtype(),
        new TableOptimizer(declared.optimizer()).completed(),
        new InitialValues(declared).completed(),
        declared.seed(),
        declared.lifeCycle(),
        declared.owner(),
        declared.origin(),
        declared.imported(),
        declared.createdMillis());
  }

  /**
   * Refuses, with code CONFLICT, a change that stored rows could not follow. Both tables are
   * normalized.
   */
  public static void checkAlter(TableDef stored, TableDef wanted) {
    requireSame(stored, "dim", stored.dim(), wanted.dim());
    requireSame(stored, "shape", stored.shape(), wanted.shape());
    requireSame(stored, "dtype", stored.dtype(), wanted.dtype());
    requireSame(stored, "optimizer", stored.optimizer().kind(), wanted.optimizer().kind());
    requireSame(stored, "initializer", stored.init(), wanted.init());
    requireSame(stored, "seed", stored.seed(), wanted.seed());
    for (String setting : List.of("momentum", "centered")) {
      requireSame(stored, setting, onOrOff(stored, setting), onOrOff(wanted, setting));
    }
    requireSame(
        stored,
        "expiry",
        onOrOff(RowLayout.of(stored).expires()),
        onOrOff(RowLayout.of(wanted).expires()));
  }

  private static String onOrOff(TableDef table, String setting) {
    return onOrOff(table.optimizer().settings().getOrDefault(setting, 0.0).floatValue() != 0);
  }

  private static String onOrOff(boolean on) {
    return on ? "on" : "off";
  }

  private static void requireSame(TableDef table, String what, Object stored, Object wanted) {
    if (!stored.equals(wanted)) {
      throw ErrorCode.CONFLICT.refusal(
          "table %s cannot change its %s from %s to %s, as its rows depend on it; export it, and import it into a new table"
              .formatted(table.name(), what, stored, wanted));
    }
  }

  private static void checkShape(TableDef table) {
    Limits.checkRange("dim", table.dim(), 1, Limits.MAX_DIM);

    if (table.dense()) {
      int blockFloats = Limits.blockFloats(table.shape());
      require(
          table.dim() == blockFloats,
          "dim is " + table.dim() + "; shape " + table.shape() + " needs " + blockFloats);
    }
  }

  private static void checkLifeCycle(TableDef table) {
    TableDef.LifeCycle life = table.lifeCycle();
    Limits.checkRange("admit_after", life.admitAfter(), 0, Limits.MAX_ADMIT_AFTER);
    Limits.checkRange("expire_after_steps", life.expireAfterSteps(), 0, Integer.MAX_VALUE);
    Limits.checkRange("expire_after_seconds", life.expireAfterSeconds(), 0, Integer.MAX_VALUE);
    Limits.checkRange("max_rows", life.maxRows(), 0, Long.MAX_VALUE);
    require(
        WHEN_FULL.contains(life.whenFull()),
        "when_full is " + life.whenFull() + "; choose from " + WHEN_FULL);
    require(
        !table.dense() || life.equals(TableDef.LifeCycle.NONE),
        "a dense tensor keeps all its values, so it cannot admit, expire, skip or evict rows");
  }

  private static void require(boolean condition, String complaint) {
    if (!condition) {
      throw ErrorCode.INVALID.refusal(complaint);
    }
  }
}
