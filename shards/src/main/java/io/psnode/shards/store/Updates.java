package io.psnode.shards.store;

import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Section;
import io.psnode.shards.index.Entry;
import io.psnode.shards.index.Hashes;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.kernel.InPlaceOptimizers;
import io.psnode.shards.kernel.VectorApi;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.optimizer.PlainRule;
import io.psnode.shards.optimizer.RowBatch;
import io.psnode.shards.rows.HalfWeights;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowLayout;
import io.psnode.shards.rows.RowMap;
import io.psnode.shards.table.Table;

/**
 * Applies one valid section of a write, and cannot fail. Rows go through in stages: fetch them,
 * gather them into flat arrays, run one long loop, and scatter them back. Plain optimizers work on
 * the fetched rows in place.
 */
final class Updates {
  private Updates() {}

  static void apply(ParsedSection write, int second, Scratch scratch, OverflowedRows overflowed) {
    if (Records.isRecords(write.op)) {
      load(write, scratch);
      return;
    }
    Table table = write.table;
    table.rows.advance();
    if (write.op == Section.DELETE) {
      write.find(scratch);
      for (int i = 0; i < write.count; i++) {
        table.delete(scratch.hashes[write.firstKey + i]);
      }
      return;
    }
    if (write.op == Section.PUSH) {
      table.step = write.step() > 0 ? Math.max(table.step, write.step()) : table.step + 1;
    }
    if (table.layout.expires()) {
      deleteStale(write, scratch);
    }
    createMissing(write, scratch);
    if (table.journal != null) {
      table.journal.add(
          table.rows.tick, scratch.hashes, write.firstKey, write.count, table.rows.size());
    }
    write.find(scratch);
    int stageRows = Scratch.stageRows(write.width);
    for (int first = 0; first < write.count; ) {
      long skipped = table.skipped;
      int end = updateStage(write, first, stageRows, second, scratch);
      for (int i = first; table.skipped != skipped && i < end; i++) {
        if (scratch.rows[i - first] == 0) {
          overflowed.add(table.def.id(), Hashes.keyOf(scratch.hashes[write.firstKey + i]));
        }
      }
      first = end;
    }
  }

  private static void deleteStale(ParsedSection write, Scratch scratch) {
    Table table = write.table;
    write.find(scratch);
    for (int i = write.firstKey; i < write.firstKey + write.count; i++) {
      boolean moved = write.indexVersion != table.rows.index.version();
      long entry = moved ? table.rows.index.find(scratch.hashes[i]) : scratch.entries[i];
      if (entry != 0 && table.isStale(table.rows.address(entry))) {
        table.delete(scratch.hashes[i]);
        table.evicted++;
      }
    }
  }

  private static void createMissing(ParsedSection write, Scratch scratch) {
    write.find(scratch);
    if (write.missing == 0) {
      return;
    }
    Table table = write.table;
    boolean needsAdmission = table.requiresAdmission(write.op);
    if (needsAdmission) {
      table.admission.blocks.advance();
    }
    int quota = write.quota;
    for (int i = write.firstKey; i < write.firstKey + write.count; i++) {
      if (scratch.entries[i] != 0) {
        continue;
      }
      long hash = scratch.hashes[i];
      if (quota-- <= 0) {
        table.skipped++;
      } else if (!needsAdmission
          || table.admission.admits(hash, table.def.lifeCycle().admitAfter())) {
        table.create(hash, scratch.batch.weights);
      }
    }
  }

  /** Updates a run of keys that all have rows, and returns the key to go on with. */
  private static int updateStage(
      ParsedSection write, int first, int stageRows, int second, Scratch scratch) {
    Table table = write.table;
    long[] entries = scratch.entries;
    long[] rows = scratch.rows;
    int from = write.firstKey + first;
    int max = Math.min(stageRows, write.count - first);
    int count = 0;
    while (count < max && entries[from + count] != 0) {
      rows[count] = table.rows.address(entries[from + count]);
      count++;
    }
    if (count == 0) {
      return first + 1;
    }
    table.fetchRows(count, table.rows.rowBytes, scratch);
    table.rows.editAll(entries, from, count);
    for (int i = 0; table.layout.expires() && i < count; i++) {
      Memory.putInt(rows[i] + table.layout.stepAt(), (int) table.step);
      Memory.putInt(rows[i] + table.layout.secondAt(), second);
    }
    if (write.op == Section.PUSH
        && !table.layout.isHalf()
        && tryInPlace(write, first, count, scratch)) {
      return first + count;
    }
    RowBatch batch = scratch.batch;
    batch.rows = count;
    batch.dim = write.width;
    readValues(write, first, count * write.width, scratch);
    switch (write.op) {
      case Section.PUSH -> push(write, from, scratch);
      case Section.ADD -> add(table, from, scratch);
      default -> assign(table, scratch);
    }
    return first + count;
  }

  private static boolean tryInPlace(ParsedSection push, int first, int count, Scratch scratch) {
    InPlaceOptimizers optimizers = InPlaceOptimizers.ifCompiled();
    PlainRule rule = push.table.optimizer.plain();
    int bytes = Float.BYTES * push.width;
    if (optimizers == null || rule == null || bytes % VectorApi.BYTES != 0 || !push.staysFinite()) {
      return false;
    }
    long gradients = Memory.offset(push.in) + push.valuesAt(first);
    if (!push.in.isDirect() || push.element != Section.FLOAT32) {
      readValues(push, first, count * push.width, scratch);
      gradients = Memory.offset(scratch.nativeGradients);
      Memory.copy(scratch.batch.gradients, Memory.FLOATS, null, gradients, count * bytes);
    }
    optimizers.apply(rule, scratch.rows, count, bytes, gradients, (float) push.rate());
    return true;
  }

  private static void readValues(ParsedSection write, int first, int size, Scratch scratch) {
    Object base = Memory.base(write.in);
    long from = Memory.offset(write.in) + write.valuesAt(first);
    float[] values = scratch.batch.gradients;
    if (write.element == Section.FLOAT32) {
      Memory.copy(base, from, values, Memory.FLOATS, Float.BYTES * size);
    } else {
      Memory.copy(base, from, scratch.halves, Memory.SHORTS, Short.BYTES * size);
      HalfFloats.widenAll(write.element, scratch.halves, values, size);
    }
  }

  private static void push(ParsedSection write, int firstKey, Scratch scratch) {
    Table table = write.table;
    RowLayout layout = table.layout;
    RowBatch batch = scratch.batch;
    long[] rows = scratch.rows;
    int bytes = layout.vectorBytes();
    gatherWeights(layout, scratch);
    for (int vector = 0; vector < layout.vectors(); vector++) {
      Memory.gather(rows, batch.rows, layout.vectorAt(vector), bytes, batch.vectors[vector]);
    }
    if (layout.hasScalar()) {
      Memory.gather(rows, batch.rows, layout.scalarAt(), Float.BYTES, batch.scalars);
    }
    batch.rate = write.rate();
    batch.step = write.step();
    table.optimizer.step(batch);
    if (!write.staysFinite()) {
      skipNonFinite(table, batch, rows);
    }
    scatterWeights(table, firstKey, scratch);
    if (layout.hasScalar()) {
      Memory.scatter(batch.scalars, rows, batch.rows, layout.scalarAt(), Float.BYTES);
    }
    for (int vector = 0; vector < layout.vectors(); vector++) {
      Memory.scatter(batch.vectors[vector], rows, batch.rows, layout.vectorAt(vector), bytes);
    }
  }

  private static void add(Table table, int firstKey, Scratch scratch) {
    RowBatch batch = scratch.batch;
    float[] weights = batch.weights;
    float[] addends = batch.gradients;
    gatherWeights(table.layout, scratch);
    for (int i = 0, size = batch.rows * batch.dim; i < size; i++) {
      weights[i] += addends[i];
    }
    skipNonFinite(table, weights, batch.rows, batch.dim, scratch.rows);
    scatterWeights(table, firstKey, scratch);
  }

  private static void assign(Table table, Scratch scratch) {
    RowLayout layout = table.layout;
    RowBatch batch = scratch.batch;
    if (layout.isHalf()) {
      HalfFloats.narrowAll(
          layout.element(), batch.gradients, scratch.halves, batch.rows * batch.dim);
      scatterHalves(table, false, scratch);
    } else {
      Memory.scatter(batch.gradients, scratch.rows, batch.rows, 0, layout.vectorBytes());
    }
  }

  private static void gatherWeights(RowLayout layout, Scratch scratch) {
    RowBatch batch = scratch.batch;
    if (layout.isHalf()) {
      HalfWeights.gather(layout, batch.rows, scratch, batch.weights);
    } else {
      Memory.gather(scratch.rows, batch.rows, 0, layout.vectorBytes(), batch.weights);
    }
  }

  /** It may skip more rows, so it must come before their state is stored. */
  private static void scatterWeights(Table table, int firstKey, Scratch scratch) {
    RowBatch batch = scratch.batch;
    if (table.layout.isHalf()) {
      HalfWeights.round(table.layout, batch.weights, batch.rows, firstKey, scratch);
      scatterHalves(table, true, scratch);
    } else {
      Memory.scatter(batch.weights, scratch.rows, batch.rows, 0, table.layout.vectorBytes());
    }
  }

  private static void scatterHalves(Table table, boolean drawn, Scratch scratch) {
    for (int i = 0; i < scratch.batch.rows; i++) {
      if (scratch.rows[i] != 0 && !HalfWeights.fits(table.layout, i, scratch)) {
        scratch.rows[i] = 0;
        table.skipped++;
      }
    }
    HalfWeights.scatter(table.layout, scratch.batch.rows, drawn, scratch);
  }

  private static void skipNonFinite(Table table, RowBatch batch, long[] rows) {
    skipNonFinite(table, batch.weights, batch.rows, batch.dim, rows);
    for (int vector = 0; vector < table.layout.vectors(); vector++) {
      skipNonFinite(table, batch.vectors[vector], batch.rows, batch.dim, rows);
    }
    if (table.layout.hasScalar()) {
      skipNonFinite(table, batch.scalars, batch.rows, 1, rows);
    }
  }

  /** Takes rows whose new values are not all finite out of {@code rows}, and counts them. */
  private static void skipNonFinite(
      Table table, float[] values, int count, int width, long[] rows) {
    if (Memory.allFinite(values, 0, count * width)) {
      return;
    }
    for (int i = 0; i < count; i++) {
      if (rows[i] != 0 && !Memory.allFinite(values, i * width, width)) {
        rows[i] = 0;
        table.skipped++;
      }
    }
  }

  /** Stores whole {@link Records}, stamps included. */
  private static void load(ParsedSection write, Scratch scratch) {
    Table table = write.table;
    RowMap map = table.mapOf(write.op);
    table.step = Math.max(table.step, write.step());
    table.evictionQueue.reset();
    table.sweeper.reset();
    Object base = Memory.base(write.in);
    long rowsAt = Memory.offset(write.in) + Records.STAMP_BYTES;
    write.find(scratch);
    for (int i = 0; i < write.count; i++) {
      long hash = scratch.hashes[write.firstKey + i];
      boolean absent = scratch.entries[write.firstKey + i] == 0;
      long entry = absent ? map.create(hash) : map.index.find(hash);
      Entry.setStamp(entry, write.in.getInt(write.valuesAt(i)));
      Memory.copy(base, rowsAt + write.valuesAt(i), null, map.address(entry), map.rowBytes);
    }
  }
}
