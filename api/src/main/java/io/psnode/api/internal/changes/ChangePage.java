package io.psnode.api.internal.changes;

import io.psnode.api.internal.Section;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * A shard's answer to a {@link PageRequest}. On the wire, the deleted keys, the keys and the values
 * follow its header with no gaps.
 *
 * @param words in a change stream, the position to ask from next. In an export, the tick of its
 *     instant, and the sync group that last wrote the table
 * @param expected how much room the next page should have
 * @param step in a change stream, the table's step. In an export, that of the group asked about
 */
@SuppressWarnings("ArrayRecordComponent")
public record ChangePage(
    long[] words, int flags, int expected, long step, long[] deleted, long[] keys, float[] values) {
  /** The pass or the export has no more pages. */
  public static final int ENDED = 1;

  /** The shard cannot go on from what was asked, so the reader must start again. */
  public static final int RESTART = 2;

  /** Some rows may have expired by steps and not been listed as deleted yet. */
  public static final int EXPIRING = 4;

  /** The sync group that an export asked about has members, who may yet complete its step. */
  public static final int GROUP_RUNNING = 8;

  // Offsets within the header, which starts with the words.
  public static final int ROWS = 32;
  public static final int DELETED = 36;
  public static final int FLAGS = 40;
  public static final int EXPECTED = 44;
  public static final int STEP = 48;

  public boolean has(int flag) {
    return (flags & flag) != 0;
  }

  /** Null if the counts do not fit the room that was asked for. */
  public static @Nullable ChangePage read(PageRequest request, ByteBuffer in, int at) {
    int rows = in.getInt(at + ROWS);
    int deletedCount = in.getInt(at + DELETED);
    int dim = request.table().dim();
    long bytes = rows * rowBytes(dim) + (long) Long.BYTES * deletedCount;
    if (rows < 0 || deletedCount < 0 || bytes > request.room() * rowBytes(dim)) {
      return null;
    }
    ChangePage page =
        new ChangePage(
            new long[Section.PAGE_WORDS],
            in.getInt(at + FLAGS),
            in.getInt(at + EXPECTED),
            in.getLong(at + STEP),
            new long[deletedCount],
            new long[rows],
            new float[rows * dim]);
    ByteBuffer view = in.duplicate().order(in.order()).position(at);
    view.asLongBuffer().get(page.words);
    view.position(at + Section.PAGE_HEADER_BYTES).asLongBuffer().get(page.deleted).get(page.keys);
    view.position(view.position() + Long.BYTES * (deletedCount + rows));
    view.asFloatBuffer().get(page.values);
    return page;
  }

  /** What a key and its weights take of a page's room. */
  public static long rowBytes(int dim) {
    return Long.BYTES + (long) Float.BYTES * dim;
  }

  /** The room to ask for. Larger pages would keep a shard from its writes for too long. */
  public static int roomFor(int expected, int dim, int shards) {
    long bytes = Math.min(256 << 10, (8 << 20) / shards);
    return (int) Math.max(0, Math.min(expected, Math.max(1, bytes / rowBytes(dim))));
  }
}
