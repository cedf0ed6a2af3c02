package io.psnode.api.internal.changes;

import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import java.nio.ByteBuffer;

/**
 * A section that asks one shard for a {@link ChangePage}.
 *
 * @param op {@link Section#CHANGES} or {@link Section#EXPORT}
 * @param room the size of the answer, in rows. Deleted keys take their 8 bytes from the same room
 * @param words {@link Section#PAGE_WORDS} arguments, whose meaning depends on the operation
 */
@SuppressWarnings("ArrayRecordComponent")
public record PageRequest(TableDef table, int shard, int op, int room, long[] words) {
  /** The first word of an export is its random id. The second is one of these, or a page number. */
  public static final long CLOSE = -1;

  /**
   * Takes the snapshot, and holds writes back. The third word is 0, or 1 + a tick to start after.
   * The fourth is a sync group whose step is wanted. A repeat first lets the writes through that
   * were held so far.
   */
  public static final long OPEN = 0;

  /**
   * Lets writes go on. The third word is a sync group whose step is wanted. Pages follow from 2.
   */
  public static final long RESUME = 1;

  public int requestBytes() {
    return (int) Section.requestBytes(op, Section.FLOAT32, room, table.dim());
  }

  public int replyBytes() {
    return (int) Section.replyBytes(op, Section.FLOAT32, 0, room, table.dim());
  }

  public void writeTo(ByteBuffer out, int at) {
    Section.putHeader(out, at, table.id(), op, Section.FLOAT32, 0, room, table.dim(), 0, 0);
    for (int i = 0; i < Section.PAGE_WORDS; i++) {
      out.putLong(at + Section.HEADER_BYTES + Long.BYTES * i, words[i]);
    }
  }

  /** One of the words of the section at {@code at}. */
  public static long word(ByteBuffer in, int at, int index) {
    return in.getLong(at + Section.HEADER_BYTES + Long.BYTES * index);
  }
}
