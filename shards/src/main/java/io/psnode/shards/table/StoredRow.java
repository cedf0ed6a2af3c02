package io.psnode.shards.table;

import io.psnode.api.internal.Keys;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.optimizer.InitialValues;
import io.psnode.shards.rows.RowLayout;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One row as it is stored, for people to look at.
 *
 * @param found false for a key without a row, which has its initial weights and no state
 * @param state the optimizer's, by name and in its stored order
 */
public record StoredRow(boolean found, List<Float> weights, Map<String, List<Float>> state) {
  /** {@code table} is null if no key of it has reached this copy. */
  public static StoredRow of(TableDef def, @Nullable Table table, long key) {
    long hash = Keys.hash(key);
    float[] weights = new float[def.dim()];
    long entry = table == null ? 0 : table.rows.index.find(hash);
    if (table == null || entry == 0 || table.isStale(table.rows.address(entry))) {
      new InitialValues(def).fill(hash, weights);
      return new StoredRow(false, listOf(weights), Map.of());
    }
    long row = table.rows.address(entry);
    RowLayout layout = table.layout;
    Map<String, List<Float>> state = new LinkedHashMap<>();
    for (String name : table.optimizer.rule().stateNames()) {
      int vector = state.size();
      state.put(
          name,
          vector < layout.vectors()
              ? floats(row + layout.vectorAt(vector), def.dim())
              : floats(row + layout.scalarAt(), 1));
    }
    layout.readWeights(null, row, weights, Memory.FLOATS);
    return new StoredRow(true, listOf(weights), state);
  }

  private static List<Float> listOf(float[] values) {
    return IntStream.range(0, values.length).mapToObj(i -> values[i]).toList();
  }

  private static List<Float> floats(long address, int count) {
    return IntStream.range(0, count)
        .mapToObj(i -> Float.intBitsToFloat(Memory.getInt(address + (long) Float.BYTES * i)))
        .toList();
  }
}
