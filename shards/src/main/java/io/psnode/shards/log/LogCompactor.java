package io.psnode.shards.log;

import io.psnode.shards.disk.CoalescedTask;
import io.psnode.shards.disk.Disk;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the log within its bound. Once it is longer than its target, the oldest segment is deleted;
 * a copy that still needs that segment is first asked for a snapshot, one copy at a time. Up to the
 * target nothing is deleted, as that history is what a returning copy catches up from.
 */
final class LogCompactor {
  /** The log's target in models. Snapshots then add a quarter to what is written. */
  private static final int TARGET_MODELS = 4;

  private static final long MAX_SEGMENT_BYTES = 64 << 20;
  private static final long RETRY_MILLIS = 2_000;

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

  private volatile boolean writing;
  private volatile boolean closed;

  volatile long limitBytes;
  volatile long freeBytes;
  volatile long snapshots;

  /** Whether the log is past its limit. */
  volatile boolean overLimit;

  /** Why it stays there, if the disk is to blame. */
  volatile String failure = "";

  LogCompactor(LogScan scan, LogBuffer buffer, LogWriter writer, LogHost host) {
    this.scan = scan;
    this.disk = scan.disk;
    this.index = scan.index;
    this.buffer = buffer;
    this.writer = writer;
    this.host = host;
    this.task = new CoalescedTask(host.background(), this::compact);
  }

  void request() {
    task.request();
  }

  boolean wantsSnapshot(int shard) {
    if (!asking || writing) {
      return false;
    }
    synchronized (index) {
      return wanted.get(shard) && !started.get(shard);
    }
  }

  /** For a copy whose entries turned out to be damaged while it still has its rows in memory. */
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
      writing = true;
      started.set(shard);
      CopyIndex copy = index.copies.get(shard);
      copy.snapshotStarted(atIndex);
      RecordHeader begin =
          new RecordHeader(
              LogEntry.Kind.BEGIN, shard, 0, 0, copy.sequence(), atIndex, commit, index.end, 0);
      return new SnapshotWriter(scan, host, begin, payload, this::snapshotEnded);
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
    } else {
      if (snapshot.failure != null) {
        fail(snapshot.failure);
      }
      synchronized (index) {
        started.clear(snapshot.begin.shard());
      }
    }
    writing = false;
    compact();
  }

  private synchronized void compact() {
    if (closed) {
      return;
    }
    try {
      publishSnapshots();
      long targetBytes = measure();
      while (deleteOldestIfPast(targetBytes)) {
        // Each deletion is synced, so that no power cut leaves a gap between segments.
        disk.syncNames();
      }
    } catch (IOException failed) {
      fail(failed);
    }
    askForSnapshots();
  }

  /** A snapshot replaces its predecessor only once no power cut can leave the log behind it. */
  private void publishSnapshots() throws IOException {
    while (!unpublished.isEmpty() && unpublished.get(0).begin.synced() <= writer.synced) {
      SnapshotWriter snapshot = unpublished.remove(0);
      int shard = snapshot.begin.shard();
      CopyIndex copy = index.copies.get(shard);
      try {
        disk.rename(SnapshotWriter.unfinishedFileOf(shard), SnapshotWriter.fileOf(shard));
        disk.syncNames();
        boolean current;
        synchronized (index) {
          wanted.clear(shard);
          current = copy.continues(snapshot.begin.sequence());
          if (current) {
            copy.adopt(snapshot.begin, snapshot.bytes);
          }
        }
        if (!current) {
          disk.delete(SnapshotWriter.fileOf(shard));
        }
      } finally {
        synchronized (index) {
          started.clear(shard);
        }
      }
      snapshots++;
      lastFailure = "";
    }
  }

  /** Returns the target, which a small disk lowers so that log and snapshots both fit. */
  private long measure() throws IOException {
    freeBytes = disk.freeBytes();
    long logBytes;
    long modelBytes = host.modelBytes().getAsLong();
    synchronized (index) {
      logBytes = index.bytes();
      // While a server loads, its snapshots tell the model's size better than its memory does.
      modelBytes = Math.max(modelBytes, index.snapshotBytes());
    }
    long wish = Math.max(scan.settings.minBytes(), TARGET_MODELS * modelBytes);
    long room = (freeBytes + logBytes - modelBytes) / 3;
    long targetBytes = Math.max(4L * scan.settings.blockBytes(), Math.min(wish, room));
    limitBytes = targetBytes + targetBytes / 2;
    buffer.segmentWeight = Math.min(MAX_SEGMENT_BYTES, targetBytes / 8);
    return targetBytes;
  }

  private boolean deleteOldestIfPast(long targetBytes) throws IOException {
    LogSegment oldest;
    synchronized (index) {
      oldest = index.segments.firstEntry().getValue();
      Map.Entry<Long, LogSegment> next = index.segments.higherEntry(oldest.start);
      if (next == null || index.weight() <= targetBytes) {
        return false;
      }
      boolean needed = false;
      for (int shard = 0; shard < index.copies.size(); shard++) {
        if (index.copies.get(shard).needsLogBefore(next.getKey())) {
          wanted.set(shard);
          needed = true;
        }
      }
      // The next segment's first record takes over what this one says of the copies.
      if (needed || writer.synced <= next.getKey()) {
        return false;
      }
      index.segments.remove(oldest.start);
      index.copies.forEach(copy -> copy.forgetBefore(next.getKey()));
    }
    oldest.close();
    disk.delete(oldest.name());
    return true;
  }

  private void askForSnapshots() {
    boolean wasOverLimit = overLimit;
    BitSet asked;
    long end;
    synchronized (index) {
      overLimit = index.segments.size() > 1 && limitBytes > 0 && index.weight() > limitBytes;
      for (int shard = wanted.nextSetBit(0); shard >= 0; shard = wanted.nextSetBit(shard + 1)) {
        wanted.set(shard, !index.copies.get(shard).empty());
      }
      asked = (BitSet) wanted.clone();
      asked.andNot(started);
      end = index.end;
    }
    failure = overLimit ? lastFailure : "";
    asking = !asked.isEmpty() && host.clockMillis().getAsLong() >= retryAtMillis;
    if (overLimit || (asked.isEmpty() && !writing && !unpublished.isEmpty())) {
      writer.requestSync(end, new BitSet());
    }
    if (wasOverLimit && !overLimit) {
      asked.set(0, index.copies.size()); // Their writes have been waiting.
      asked.stream().forEach(host.wake());
    } else if (asking && !writing) {
      asked.stream().forEach(host.wake());
    }
  }

  private void fail(IOException failed) {
    lastFailure = "the log cannot be shortened: " + LogWriter.reason(failed);
    retryAtMillis = host.clockMillis().getAsLong() + RETRY_MILLIS;
  }
}
