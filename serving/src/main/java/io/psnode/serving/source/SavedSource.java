package io.psnode.serving.source;

import io.psnode.api.internal.TableDef;
import io.psnode.serving.model.ModelVersion;
import io.psnode.serving.model.ServedModel;
import io.psnode.serving.model.ServedTable;
import io.psnode.serving.table.WeightTable;
import io.psnode.serving.table.WeightType;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.memory.Arena;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Loads a {@link SavedModel} once, and shows it when all of it is in memory. */
public record SavedSource(
    Supplier<SavedModel> files, Set<String> chosen, WeightType type, ServedModel model, Arena arena)
    implements ModelSource {
  private static final Logger LOG = LoggerFactory.getLogger(SavedSource.class);

  @Override
  public void run() {
    SavedModel saved = files.get();
    List<ServedTable> tables = new ArrayList<>();
    try {
      long neededBytes = 0;
      for (TableDef def : Manifest.pick(saved.tables(), List.copyOf(chosen), "--load")) {
        WeightTable rows = new WeightTable(arena, type.forTable(def), def.dim(), saved.rows(def));
        tables.add(new ServedTable(def, rows));
        neededBytes += rows.bytesFor(saved.rows(def));
      }
      MemoryShortage shortage = new MemoryShortage(neededBytes, arena.budget(), type);
      if (neededBytes > arena.budget()) {
        throw shortage;
      }
      Map<Integer, SavedModel.Sink> sinks = new HashMap<>();
      tables.forEach(table -> sinks.put(table.def().id(), sinkOf(table.rows(), shortage)));
      saved.read(sinks);
      model.publish(new ModelVersion(saved.id(), tables, ModelVersion.Unserved.NONE));
      LOG.info("Serving {} tables of {}", tables.size(), saved.id());
    } finally {
      tables.forEach(table -> table.rows().release());
    }
  }

  private static SavedModel.Sink sinkOf(WeightTable rows, MemoryShortage shortage) {
    return new SavedModel.Sink() {
      @Override
      public void put(long[] keys, float[] values) {
        if (!rows.put(keys, values)) {
          throw shortage;
        }
      }

      @Override
      public void delete(long[] keys) {
        rows.delete(keys);
      }
    };
  }
}
