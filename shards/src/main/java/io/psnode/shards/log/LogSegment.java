package io.psnode.shards.log;

import io.psnode.shards.disk.DiskFile;
import io.psnode.shards.logformat.RecordHeader;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * One file of the log, named after the position of its first byte. Its first record lists every
 * shard's last sequence number, so that the segments before it can be deleted and not be missed.
 */
final class LogSegment {
  private static final String PREFIX = "log-";
  private static final Pattern NAME = Pattern.compile(PREFIX + "[0-7][0-9a-f]{15}");

  /** However small a record is, it takes time to replay and memory to index. */
  private static final int MIN_RECORD_WEIGHT = 2 << 10;

  final long start;

  /** Null until the writer has created it. */
  volatile @Nullable DiskFile file;

  // Guarded by the LogIndex.
  long bytes;
  long weight;
  long records;

  LogSegment(long start) {
    this.start = start;
  }

  /** Null for a file that is no segment. */
  static @Nullable LogSegment named(String name) {
    return NAME.matcher(name).matches()
        ? new LogSegment(HexFormat.fromHexDigitsToLong(name.substring(PREFIX.length())))
        : null;
  }

  String name() {
    return PREFIX + HexFormat.of().toHexDigits(start);
  }

  long end() {
    return start + bytes;
  }

  /** Notes a record that ends at {@code position}. */
  void count(RecordHeader record, long position) {
    bytes = position - start;
    records++;
    weight += Math.max(record.recordBytes(), MIN_RECORD_WEIGHT);
  }

  DiskFile opened() throws IOException {
    DiskFile opened = file;
    if (opened == null) {
      throw new IOException(name() + " is not open");
    }
    return opened;
  }

  void close() throws IOException {
    DiskFile opened = file;
    if (opened != null) {
      opened.close();
    }
  }

  /**
   * The first record's payload: twice each shard's last sequence number, plus 1 if its copy is
   * empty. For a copy that cannot be rebuilt the number is not known, and stands as -1.
   */
  static byte[] opening(List<CopyIndex> copies) {
    ByteBuffer out = ByteBuffer.allocate(copies.size() * Long.BYTES);
    for (CopyIndex copy : copies) {
      boolean known = copy.base() != CopyIndex.Base.MISSING;
      out.putLong(known ? 2 * copy.sequence() + (copy.empty() ? 1 : 0) : -1);
    }
    return out.array();
  }

  /** Takes each shard whose number the record gives out of {@code doubted}. */
  static void applyOpening(byte[] opening, List<CopyIndex> copies, BitSet doubted) {
    ByteBuffer in = ByteBuffer.wrap(opening);
    for (int shard = 0; shard < copies.size(); shard++) {
      long state = in.getLong();
      if (state >= 0) {
        copies.get(shard).reached(state / 2, state % 2 == 1);
        doubted.clear(shard);
      }
    }
  }
}
