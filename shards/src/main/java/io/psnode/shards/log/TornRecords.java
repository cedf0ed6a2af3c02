package io.psnode.shards.log;

import io.psnode.shards.disk.DiskFile;
import io.psnode.shards.logformat.RecordHeader;
import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * Tells a record that a power cut tore from one that was damaged after it was written. Nothing
 * vouches for the last records that were synced before a cut, but a write that never arrived leaves
 * the file short, or leaves whole sectors of zeros.
 */
final class TornRecords {
  /** It divides the sectors of any disk. */
  private static final int SECTOR_BYTES = 128;

  private static final ByteBuffer ZEROS = ByteBuffer.allocate(SECTOR_BYTES);

  private TornRecords() {}

  /** Whether the record at {@code offset} is unsound in a way that no tear explains. */
  static boolean isDamaged(LogSegment segment, long offset, LogSettings settings)
      throws IOException {
    DiskFile file = segment.opened();
    if (offset + RecordHeader.BYTES > file.size()) {
      return false;
    }
    ByteBuffer head = ByteBuffer.allocate(RecordHeader.BYTES);
    file.read(head, offset);
    RecordHeader header = RecordHeader.decode(head, 0, (segment.start + offset) ^ settings.salt());
    long end = offset + (header == null ? RecordHeader.BYTES : header.recordBytes());
    return end <= file.size()
        && !hasEmptySector(file, offset, end)
        && (header == null || !isSound(header, file, offset));
  }

  private static boolean hasEmptySector(DiskFile file, long from, long to) throws IOException {
    ByteBuffer sector = ByteBuffer.allocate(SECTOR_BYTES);
    long size = file.size();
    for (long at = from; at < to; at += sector.limit()) {
      file.read(
          sector.clear().limit((int) Math.min(SECTOR_BYTES - at % SECTOR_BYTES, size - at)), at);
      if (sector.flip().equals(ZEROS.slice(0, sector.limit()))) {
        return true;
      }
    }
    return false;
  }

  private static boolean isSound(RecordHeader header, DiskFile file, long offset) {
    try {
      header.readEntry(file, offset);
      return true;
    } catch (IOException damaged) {
      return false;
    }
  }
}
