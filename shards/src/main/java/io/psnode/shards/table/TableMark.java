package io.psnode.shards.table;

import io.psnode.api.internal.Section;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowLayout;
import java.nio.ByteBuffer;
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
    @Nullable Long lastWrite) {

  /**
   * Fits {@link Records} that were cut at this mark to a table that starts at tick 0 and at {@code
   * newStep}, so that they keep their ages. Their stamps become minus those ages.
   */
  public void rebase(ByteBuffer section, RowLayout layout, long newStep, int secondsLater) {
    boolean isRows = Section.op(section, 0) == Records.ROWS;
    int now = (int) (isRows ? tick : sketchTick);
    int count = Section.count(section, 0);
    int width = Section.width(section, 0);
    for (int i = 0; i < count; i++) {
      int at = Records.recordAt(i, count, width);
      long age = Integer.toUnsignedLong(now - section.getInt(at));
      section.putInt(at, (int) -Math.min(age, Records.MAX_AGE));
      if (isRows && layout.expires()) {
        add(section, at + Records.STAMP_BYTES + layout.stepAt(), (int) (newStep - step));
        add(section, at + Records.STAMP_BYTES + layout.secondAt(), secondsLater);
      }
    }
  }

  private static void add(ByteBuffer section, int at, int amount) {
    section.putInt(at, section.getInt(at) + amount);
  }
}
