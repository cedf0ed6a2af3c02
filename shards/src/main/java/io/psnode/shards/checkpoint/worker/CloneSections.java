package io.psnode.shards.checkpoint.worker;

import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.index.RowIndex;
import io.psnode.shards.optimizer.TableOptimizer;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowLayout;
import io.psnode.shards.rows.RowPages;
import io.psnode.shards.table.Table;
import io.psnode.shards.table.TableMark;
import java.nio.ByteBuffer;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Turns the sections that are captured from one shard of a table into those of its clone. */
final class CloneSections {
  private final TableDef target;
  private final RowLayout from;
  private final RowLayout to;
  private final TableMark mark;

  /** What follows the weights in a new row; null if rows keep their own state. */
  private final byte @Nullable [] freshState;

  CloneSections(WorkOrder.Clone clone, TableMark mark) {
    this.target = clone.target();
    this.from = RowLayout.of(clone.source());
    this.to = RowLayout.of(target);
    this.mark = mark;
    this.freshState = clone.freshState() ? firstStateOf(target, to) : null;
  }

  /** What one copy of a shard needs for a clone of this table, which is null if it is unused. */
  static long bytesFor(@Nullable Table source, TableDef target) {
    long rows = source == null ? 0 : source.rows.size();
    long blocks = source == null ? 0 : source.admission.blocks.size();
    return RowPages.bytesFor(rows, RowLayout.of(target).rowBytes())
        + RowIndex.bytesToLoad(rows, rows)
        + RowPages.bytesFor(blocks, Records.SKETCH_BLOCK_BYTES)
        + RowIndex.bytesToLoad(blocks, 0);
  }

  private static byte[] firstStateOf(TableDef table, RowLayout layout) {
    float accumulator = new TableOptimizer(table.optimizer()).rule().initialAccumulator();
    ByteBuffer state = Records.wrap(new byte[layout.modelBytes() - layout.stateAt()]);
    for (int at = 0; at < Math.min(state.limit(), layout.vectorBytes()); at += Float.BYTES) {
      state.putFloat(at, accumulator);
    }
    return Records.unwrap(state);
  }

  /** A new optimizer counts its steps from the start, as Adam's bias correction needs. */
  private long step() {
    return freshState == null ? mark.step() : 0;
  }

  /** A section with no rows, which sets what the table has besides them. */
  ByteBuffer counters() {
    ByteBuffer counters =
        Records.allocate(target.id(), Records.ROWS, 0, Records.width(Records.ROWS, to), step());
    counters.putShort(Section.FLAGS, (short) (mark.atMaxRows() ? Records.AT_MAX_ROWS : 0));
    // The same fingerprint lets a PyTorch state that was taken from the source load on the clone.
    Records.putLastWrite(counters, Objects.requireNonNull(mark.lastWrite()));
    return counters;
  }

  /** It overwrites {@code captured}, and the result may lie in that array. */
  ByteBuffer convert(byte[] captured) {
    ByteBuffer section = Records.wrap(captured).putInt(Section.TABLE, target.id());
    mark.rebase(section, from, step(), 0);
    // Each section brings the table's step, or its rows could be swept up as expired.
    section.putLong(Section.STEP, step());
    return freshState != null && Section.op(section, 0) == Records.ROWS
        ? withState(section, freshState)
        : section;
  }

  private ByteBuffer withState(ByteBuffer old, byte[] state) {
    int count = Section.count(old, 0);
    int width = Records.width(Records.ROWS, to);
    ByteBuffer fresh = Records.allocate(target.id(), Records.ROWS, count, width, step());
    Records.putExpectedRows(fresh, Records.expectedRows(old, 0));
    byte[] in = Records.unwrap(old);
    byte[] out = Records.unwrap(fresh);
    System.arraycopy(in, Records.keyAt(0), out, Records.keyAt(0), Long.BYTES * count);
    int oldWidth = Section.width(old, 0);
    int keptBytes = Records.STAMP_BYTES + to.stateAt();
    int ageBytes = to.rowBytes() - to.modelBytes();
    for (int i = 0; i < count; i++) {
      int source = Records.recordAt(i, count, oldWidth);
      int at = Records.recordAt(i, count, width);
      System.arraycopy(in, source, out, at, keptBytes);
      System.arraycopy(state, 0, out, at + keptBytes, state.length);
      System.arraycopy(
          in,
          source + Records.STAMP_BYTES + from.modelBytes(),
          out,
          at + keptBytes + state.length,
          ageBytes);
    }
    return fresh;
  }
}
