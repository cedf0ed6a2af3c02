package io.psnode.shards.log;

import io.psnode.shards.disk.CoalescedTask;
import io.psnode.shards.disk.Disk;
import io.psnode.shards.logformat.LogEntry;
import io.psnode.shards.logformat.RecordHeader;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the log within its {@link LogBounds}. A copy that needs the log from further back than the
 * target is asked for a snapshot, one copy at a time, and the oldest segments are then deleted. Up
 * to the target nothing is deleted, as that history is what a returning copy catches up from.
 */
final class LogCompactor {
  private static final long MAX_SEGMENT_BYTES = 64 << 20;
  private static final long RETRY_MILLIS = 2_000;

  /** A copy may decline. Each also looks by itself at every tick, so waking a few is enough. */
  private static final int SHARDS_WOKEN = 8;

  private final LogScan scan;
  private final Disk disk;
  private final LogIndex index;
  private final LogBuffer buffer;
  private final LogWriter writer;
  private final LogHost host;
  private final CoalescedTask task;

  // Guarded by the index.
  private final BitSet wanted = new BitSet();
  private final BitSet started = new BitSet();

  // Touched only by the background thread.
  private final List<SnapshotWriter> unpublished = new ArrayList<>();
  private long retryAtMillis;
  private String lastFailure = "";

  /** Whether any copy could start a snapshot now, which spares the others the lock. */
  private volatile boolean asking;

  private volatile @Nullable SnapshotWriter writing;
  private volatile long finishedBytes;
  private volatile boolean closed;

  volatile long limitBytes;
  volatile long freeBytes;
  volatile long snapshots;

  /** Whether a copy needs the log from further back than its limit. */
  volatile boolean overLimit;

  /** Why the log cannot be kept within its bounds; empty if it can. */
  volatile String failure = "";

  LogCompactor(LogScan scan, LogBuffer buffer, LogWriter writer, LogHost host) throws IOException {
    this.scan = scan;
    this.disk = scan.disk;
    this.index = scan.index;
    this.buffer = buffer;
    this.writer = writer;
    this.host = host;
    this.task = new CoalescedTask(host.background(), this::compact);
    // A restore at the start may ask for room before the first compaction has run.
    this.freeBytes = disk.freeBytes();
  }

  void request() {
    task.request();
  }

  boolean holdsWritesUp() {
    SnapshotWriter snapshot = writing;
    return overLimit || (snapshot != null && snapshot.congested());
  }

  /** Changes whenever a part of a snapshot has been written. */
  long progress() {
    SnapshotWriter snapshot = writing;
    return finishedBytes + (snapshot == null ? 0 : snapshot.bytes);
  }

  boolean wantsSnapshot(int shard) {
    if (!asking || writing != null) {
      return false;
    }
    synchronized (index) {
      return wanted.get(shard) && !started.get(shard);
    }
  }

  /** For a copy whose entries no longer give the rows that it has in memory. */
  void replaceEntriesOf(int shard) {
    synchronized (index) {
      wanted.set(shard);
    }
    request();
  }

  @Nullable SnapshotWriter startSnapshot(int shard, long atIndex, long commit, byte[] payload) {
    synchronized (index) {
      if (!wantsSnapshot(shard)) {
        return null;
      }
      wanted.clear(shard);
      started.set(shard);
      CopyIndex copy = index.copies.get(shard);
      copy.snapshotStarted(atIndex);
      RecordHeader begin =
          new RecordHeader(
              LogEntry.Kind.BEGIN, shard, 0, 0, copy.sequence(), atIndex, commit, index.end, 0);
      writing = new SnapshotWriter(scan, host, begin, payload, this::snapshotEnded);
      return writing;
    }
  }

  /** The copy was deleted, or starts again from another's snapshot. */
  void deleteSnapshotOf(int shard) {
    host.background()
        .execute(
            () -> {
              try {
                if (!closed) {
                  disk.delete(SnapshotWriter.fileOf(shard));
                }
              } catch (IOException failed) {
                fail(failed); // The next start finds that the log does not continue the file.
              }
            });
  }

  /** No file is renamed or deleted from now on, as another process may soon own the folder. */
  synchronized void close() {
    closed = true;
  }

  private void snapshotEnded(SnapshotWriter snapshot) {
    if (snapshot.whole) {
      unpublished.add(snapshot);
    } else if (snapshot.failure != null) {
      fail(snapshot.failure);
    }
    synchronized (index) {
      if (!snapshot.whole) {
        started.clear(snapshot.begin.shard());
        wanted.set(snapshot.begin.shard());
      }
      finishedBytes = finishedBytes + snapshot.bytes;
      writing = null;
    }
    compact();
  }

  private synchronized void compact() {
    if (closed) {
      return;
    }
    try {
      publishSnapshots();
    } catch (IOException failed) {
      fail(failed);
    }
    try {
      freeBytes = disk.freeBytes();
    } catch (IOException gone) {
      freeBytes = 0;
      failure = LogWriter.reason(gone);
      return;
    }
    LogBounds bounds;
    synchronized (index) {
      bounds = LogBounds.of(scan.settings, index, host.modelBytes().getAsLong(), freeBytes);
    }
    limitBytes = bounds.limit();
    buffer.segmentWeight = Math.min(MAX_SEGMENT_BYTES, bounds.target() / 8);
    askForSnapshots(bounds);
    try {
      while (deleteOldestIfPast(bounds.history())) {
        // Each deletion is synced, so that no power cut leaves a gap between segments.
        disk.syncNames();
      }
    } catch (IOException failed) {
      fail(failed);
    }
    failure =
        bounds.cramped()
            ? "the disk has too little room for the log and the snapshots"
            : overLimit ? lastFailure : "";
  }

  /** A snapshot replaces its predecessor only once no power cut can leave the log behind it. */
  @SuppressWarnings("NonAtomicVolatileUpdate") // One thread writes; others only read.
  private void publishSnapshots() throws IOException {
    long synced = writer.synced;
    List<SnapshotWriter> ready =
        unpublished.stream().filter(snapshot -> snapshot.begin.synced() <= synced).toList();
    if (ready.isEmpty()) {
      return;
    }
    unpublished.removeAll(ready);
    try {
      for (SnapshotWriter snapshot : ready) {
        int shard = snapshot.begin.shard();
        disk.rename(SnapshotWriter.unfinishedFileOf(shard), SnapshotWriter.fileOf(shard));
      }
      disk.syncNames();
      for (SnapshotWriter snapshot : ready) {
        if (!adopt(snapshot)) {
          disk.delete(SnapshotWriter.fileOf(snapshot.begin.shard()));
        }
      }
    } finally {
      synchronized (index) {
        ready.forEach(snapshot -> started.clear(snapshot.begin.shard()));
      }
    }
    snapshots = snapshots + ready.size();
    lastFailure = "";
  }

  /** Returns false if the copy has been cleared or begun anew since the snapshot started. */
  private boolean adopt(SnapshotWriter snapshot) {
    synchronized (index) {
      CopyIndex copy = index.copies.get(snapshot.begin.shard());
      boolean current = copy.continues(snapshot.begin.sequence());
      if (current) {
        copy.adopt(snapshot.begin, snapshot.bytes);
      }
      return current;
    }
  }

  private void askForSnapshots(LogBounds bounds) {
    boolean wasOverLimit = overLimit;
    BitSet asked;
    long end;
    synchronized (index) {
      long cut = index.startWithin(bounds.target(), LogBounds.MAX_RECORDS);
      for (int shard = 0; shard < index.copies.size(); shard++) {
        CopyIndex copy = index.copies.get(shard);
        boolean due = cut > index.segments.firstKey() && copy.needsLogBefore(cut);
        wanted.set(shard, !copy.empty() && (wanted.get(shard) || (due && !started.get(shard))));
      }
      overLimit =
          index.anyCopyNeedsLogBefore(
              index.startWithin(bounds.limit(), LogBounds.MAX_RECORDS * 3 / 2));
      asked = (BitSet) wanted.clone();
      asked.andNot(started);
      end = index.end;
    }
    asking = !asked.isEmpty() && host.clockMillis().getAsLong() >= retryAtMillis;
    if (overLimit || (asked.isEmpty() && writing == null && !unpublished.isEmpty())) {
      writer.requestSync(end, new BitSet());
    }
    if (wasOverLimit && !overLimit) {
      IntStream.range(0, index.copies.size()).forEach(host.wake()); // Their writes have waited.
    } else if (asking && writing == null) {
      asked.stream().limit(SHARDS_WOKEN).forEach(host.wake());
    }
  }

  private boolean deleteOldestIfPast(long historyBytes) throws IOException {
    LogSegment oldest;
    synchronized (index) {
      oldest = index.segments.firstEntry().getValue();
      Long next = index.segments.higherKey(oldest.start);
      // The next segment's first record takes over what this one says of the copies.
      if (next == null
          || writer.synced <= next
          || index.startWithin(historyBytes, LogBounds.MAX_RECORDS) < next
          || index.anyCopyNeedsLogBefore(next)) {
        return false;
      }
      index.segments.remove(oldest.start);
      index.copies.forEach(copy -> copy.forgetBefore(next));
    }
    oldest.close();
    disk.delete(oldest.name());
    return true;
  }

  private void fail(IOException failed) {
    lastFailure = "the log cannot be shortened: " + LogWriter.reason(failed);
    retryAtMillis = host.clockMillis().getAsLong() + RETRY_MILLIS;
  }
}
