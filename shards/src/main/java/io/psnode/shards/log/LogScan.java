package io.psnode.shards.log;

import io.psnode.shards.disk.Disk;
import io.psnode.shards.disk.DiskFile;
import io.psnode.shards.logformat.EndMarker;
import io.psnode.shards.logformat.LogEntry;
import io.psnode.shards.logformat.RecordHeader;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What an earlier run left in the folder. Scanning changes no file.
 *
 * <p>A gap in the log is one of two things. If the log was known to be whole past it, and has sound
 * records there, it is <em>damage</em>: each copy that may have had a record in it cannot be
 * rebuilt. Otherwise it starts a <em>torn tail</em>, which is cut off, and every copy is whole as
 * of some earlier moment. {@link #intact} tells whether that moment is after the last
 * acknowledgement.
 */
public final class LogScan {
  final Disk disk;
  final LogSettings settings;
  final LogIndex index;

  private final List<String> names;
  private final List<LogSegment> found = new ArrayList<>();
  private final List<String> obsolete = new ArrayList<>();
  private final long syncedEnd;

  /** The log must have been whole up to here. */
  private long wholeEnd;

  /** The shards that may have had a record in a gap, until a later one shows whether they did. */
  private final BitSet doubted = new BitSet();

  private long lastGapEnd;
  private final boolean intact;

  public LogScan(Disk disk, LogSettings settings) throws IOException {
    this.disk = disk;
    this.settings = settings;
    this.names = disk.list();
    EndMarker marker = readMarker();
    this.syncedEnd = marker == null ? 0 : marker.synced();
    boolean sameBoot = marker != null && marker.boot() == settings.boot();
    wholeEnd = marker != null && sameBoot ? marker.written() : syncedEnd;
    try {
      for (String name : names) {
        LogSegment segment = LogSegment.named(name);
        if (segment != null) {
          segment.file = disk.open(name);
          found.add(segment);
        }
      }
      // Records after a gap can show that it is no tail, so they are all seen before one is cut.
      List<Long> gaps = new ArrayList<>();
      LogIndex all = scan(Long.MAX_VALUE, gaps);
      long tail = gaps.stream().filter(gap -> gap >= wholeEnd).findFirst().orElse(-1L);
      index = tail < 0 ? all : scan(tail, gaps);
      intact =
          index.end >= Math.max(wholeEnd, ProgressName.furthestOf(names))
              && marker != null
              && marker.isLatest(settings.boot(), disk.birthOf(EndMarker.FILE));
      // The new segment comes after the last gap, so that later scans find the same doubts.
      index.end = Math.max(index.end, lastGapEnd);
      adoptSnapshots();
    } catch (IOException | RuntimeException failure) {
      close();
      throw failure;
    }
  }

  /** Whether every write that the last run acknowledged is still here, or in a damaged copy. */
  public boolean intact() {
    return intact;
  }

  /** For a scan that no log is started from. */
  public void close() throws IOException {
    for (LogSegment segment : found) {
      segment.close();
    }
  }

  private @Nullable EndMarker readMarker() throws IOException {
    if (!names.contains(EndMarker.FILE)) {
      return null;
    }
    try (DiskFile file = disk.open(EndMarker.FILE)) {
      return EndMarker.read(file);
    }
  }

  /** Indexes the sound records before {@code limit}, and notes where each gap before one starts. */
  private LogIndex scan(long limit, List<Long> gaps) throws IOException {
    LogIndex built = new LogIndex(settings.shards());
    doubted.clear();
    lastGapEnd = 0;
    built.end = found.isEmpty() ? 0 : found.get(0).start;
    if (built.end > 0) {
      doubtAll(built.end);
    }
    for (LogSegment segment : found) {
      segment.bytes = 0;
      segment.weight = 0;
      segment.records = 0;
      SegmentScanner scanner = new SegmentScanner(segment, settings, syncedEnd);
      for (RecordHeader record; (record = scanner.next()) != null && scanner.position < limit; ) {
        if (scanner.position != built.end) {
          gaps.add(built.end);
          doubtAll(scanner.position);
        }
        if (record.kind() == LogEntry.Kind.SEGMENT) {
          LogSegment.applyOpening(scanner.opening, built.copies, doubted);
        } else {
          built.copies.get(record.shard()).add(record, scanner.position);
          doubted.clear(record.shard());
        }
        wholeEnd = Math.max(wholeEnd, record.synced());
        built.end = scanner.position + record.recordBytes();
        segment.count(record, built.end);
        built.segments.put(segment.start, segment);
      }
    }
    if (built.segments.isEmpty() && wholeEnd > 0) {
      doubtAll(wholeEnd);
    }
    return built;
  }

  private void doubtAll(long gapEnd) {
    doubted.set(0, settings.shards());
    lastGapEnd = gapEnd;
  }

  private void adoptSnapshots() throws IOException {
    for (int shard = 0; shard < settings.shards(); shard++) {
      String name = SnapshotWriter.fileOf(shard);
      if (names.contains(SnapshotWriter.unfinishedFileOf(shard))) {
        obsolete.add(SnapshotWriter.unfinishedFileOf(shard));
      }
      CopyIndex copy = index.copies.get(shard);
      if (names.contains(name) && !adopt(shard, copy) && copy.base() == CopyIndex.Base.NOTHING) {
        obsolete.add(name);
      }
      boolean pastTheGap =
          copy.base() == CopyIndex.Base.SNAPSHOT_FILE && copy.replayFrom() >= lastGapEnd;
      if (doubted.get(shard) && !pastTheGap) {
        copy.reached(copy.sequence() + 1, false);
      }
    }
  }

  private boolean adopt(int shard, CopyIndex copy) {
    try (DiskFile file = disk.open(SnapshotWriter.fileOf(shard))) {
      RecordHeader begin = RecordHeader.read(file, 0, settings.salt());
      if (begin.shard() != shard || !copy.continues(begin.sequence())) {
        return false;
      }
      copy.adopt(begin, file.size());
      // If the log has lost its end, new records must still come after the snapshot's position.
      index.end = Math.max(index.end, begin.synced());
      return true;
    } catch (IOException damaged) {
      return false; // The copy counts as damaged, unless the log alone can rebuild it.
    }
  }

  /**
   * After a failed sync, Linux may keep pages that it will never write again unless they change.
   */
  private void rewriteUnsynced(LogSegment segment) throws IOException {
    ByteBuffer block = ByteBuffer.allocate(settings.blockBytes());
    for (long at = Math.max(0, syncedEnd - segment.start);
        at < segment.bytes;
        at += block.limit()) {
      segment
          .opened()
          .read(block.clear().limit((int) Math.min(block.capacity(), segment.bytes - at)), at);
      segment.opened().write(block.flip(), at);
    }
  }

  /** Cuts off the torn tail, and syncs the rest. */
  void repair() throws IOException {
    for (LogSegment segment : found) {
      if (!index.segments.containsKey(segment.start)) {
        segment.close();
        disk.delete(segment.name());
      } else if (segment.end() > syncedEnd || segment.opened().size() > segment.bytes) {
        segment.opened().truncate(segment.bytes);
        rewriteUnsynced(segment);
        segment.opened().sync();
      }
    }
    for (String name : obsolete) {
      disk.delete(name);
    }
    if (index.segments.isEmpty()) {
      // If a power cut took the first segment's name, the second would pass for a log that was cut.
      disk.create(new LogSegment(index.end).name()).close();
    }
  }
}
