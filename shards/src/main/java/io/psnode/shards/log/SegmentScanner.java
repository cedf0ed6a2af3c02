package io.psnode.shards.log;

import io.psnode.shards.disk.DiskFile;
import io.psnode.shards.logformat.LogEntry;
import io.psnode.shards.logformat.RecordHeader;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Walks the records of one segment, and steps over whatever is damaged. */
final class SegmentScanner {
  /**
   * Reading all of a segment in order is quicker than seeking each header, and helps the replay.
   */
  private static final int WINDOW_BYTES = 256 << 10;

  private final LogSegment segment;
  private final DiskFile file;
  private final long size;
  private final LogSettings settings;
  private final long verifyFrom;
  private final ByteBuffer window;
  private long windowAt;
  private long offset;

  /** The position of the record that {@link #next} returned last. */
  long position;

  /** That record's payload, if it opens a segment. */
  byte[] opening = {};

  /** Payloads before {@code verifyFrom} are not read. A replay checks them. */
  SegmentScanner(LogSegment segment, LogSettings settings, long verifyFrom) throws IOException {
    this.segment = segment;
    this.file = segment.opened();
    this.size = file.size();
    this.settings = settings;
    this.verifyFrom = verifyFrom;
    this.window = ByteBuffer.allocate((int) Math.min(size, WINDOW_BYTES)).limit(0);
  }

  /** The next sound record; null at the end. */
  @Nullable RecordHeader next() throws IOException {
    while (offset + RecordHeader.BYTES <= size) {
      position = segment.start + offset;
      RecordHeader header = headerAtOffset();
      long at = offset;
      offset += header == null ? 1 : header.recordBytes();
      if (header != null && offset <= size && isSound(header, at)) {
        return header;
      }
    }
    return null;
  }

  private @Nullable RecordHeader headerAtOffset() throws IOException {
    if (offset + RecordHeader.BYTES > windowAt + window.limit()) {
      windowAt = offset;
      file.read(window.clear().limit((int) Math.min(window.capacity(), size - offset)), offset);
    }
    return RecordHeader.decode(window, (int) (offset - windowAt), position ^ settings.salt());
  }

  private boolean isSound(RecordHeader header, long at) {
    try {
      if (header.kind() == LogEntry.Kind.SEGMENT) {
        opening = header.readEntry(file, at).payload();
        return opening.length == settings.shards() * Long.BYTES;
      }
      if (position + header.recordBytes() > verifyFrom) {
        header.readEntry(file, at);
      }
      return header.shard() >= 0 && header.shard() < settings.shards();
    } catch (IOException damaged) {
      return false;
    }
  }
}
