package io.psnode.shards.log;

import io.psnode.shards.disk.CoalescedTask;
import io.psnode.shards.disk.Disk;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Takes appended records to the disk, and says how far they have come. A record is first {@link
 * #handedOver} to the operating system, and later {@link #synced}. It counts as {@link #written},
 * and may be acknowledged, in between: as soon as no unsynced record is older than {@code --fsync}.
 * So a disk that syncs too slowly delays acknowledgements, and does not widen what can be lost.
 *
 * <p>A failed write is tried again, since a full disk may get room. A failed sync is final: Linux
 * may have thrown the pages away, and would report the next sync as a success.
 */
final class LogWriter {
  /** Shards that wait for the log to reach {@code end}. */
  private record Waiters(long end, BitSet shards) {}

  private static final long NOTHING_UNSYNCED = Long.MAX_VALUE;

  private final Disk disk;
  private final LogSettings settings;
  private final LogHost host;
  private final LogIndex index;
  private final LogBuffer buffer;
  private final MarkerFile marker;
  private final Runnable afterSync;
  private final CoalescedTask write;
  private final CoalescedTask sync;

  // Held during the disk calls of one kind, so that a stop can wait for them.
  private final Object writing = new Object();
  private final Object syncing = new Object();

  /** Records that a failed write left over. Guarded by {@link #writing}. */
  private LogBuffer.@Nullable Taken unwritten;

  /** The newest segment whose name has been synced. Guarded by {@link #syncing}. */
  private long namedSegment = -1;

  // Guarded by this.
  private final ArrayDeque<Waiters> awaitingAcknowledgement = new ArrayDeque<>();
  private final ArrayDeque<Waiters> awaitingSync = new ArrayDeque<>();
  private long unsyncedSinceMillis = NOTHING_UNSYNCED;
  private long syncWanted;
  private boolean syncRunning;

  volatile long handedOver;
  volatile long written;
  volatile long synced;
  volatile String writeFailure = "";
  volatile String syncFailure = "";
  private volatile boolean closed;

  LogWriter(LogScan scan, LogBuffer buffer, MarkerFile marker, LogHost host, Runnable afterSync) {
    this.disk = scan.disk;
    this.settings = scan.settings;
    this.index = scan.index;
    this.buffer = buffer;
    this.marker = marker;
    this.host = host;
    this.afterSync = afterSync;
    this.write = new CoalescedTask(host.writer(), this::writeAppended);
    this.sync = new CoalescedTask(host.syncer(), this::syncHandedOver);
    handedOver = written = synced = index.segments.lastKey();
  }

  /** While writes fail, only {@link #tick} tries again. */
  void requestWrite() {
    if (writeFailure.isEmpty()) {
      write.request();
    }
  }

  /** Syncs up to {@code position} at once, and then wakes {@code shards}. */
  synchronized void requestSync(long position, BitSet shards) {
    syncWanted = Math.max(syncWanted, position);
    if (!shards.isEmpty()) {
      awaitingSync.add(new Waiters(position, shards));
    }
    advance();
  }

  synchronized void tick(long appended) {
    if (appended > handedOver) {
      write.request();
    }
    advance();
  }

  private void writeAppended() {
    synchronized (writing) {
      try {
        if (unwritten != null) {
          writeOut(unwritten);
        }
        synchronized (index) {
          unwritten = buffer.take();
        }
        writeOut(unwritten);
        writeFailure = "";
      } catch (IOException failure) {
        writeFailure = "writing the log failed: " + reason(failure);
      }
    }
  }

  private void writeOut(LogBuffer.Taken taken) throws IOException {
    if (closed || taken.blocks().isEmpty()) {
      return;
    }
    for (LogBuffer.Block block : taken.blocks()) {
      LogSegment segment = block.segment();
      if (segment.file == null) {
        segment.file = disk.create(segment.name());
      }
      segment.opened().write(block.bytes().duplicate().flip(), block.position() - segment.start);
    }
    marker.handedOver(taken.end(), synced);
    unwritten = null;
    synchronized (index) {
      buffer.recycle(taken);
    }
    synchronized (this) {
      handedOver = taken.end();
      unsyncedSinceMillis = Math.min(unsyncedSinceMillis, host.clockMillis().getAsLong());
      awaitingAcknowledgement.add(new Waiters(taken.end(), taken.shards()));
      advance();
    }
  }

  private void syncHandedOver() {
    synchronized (syncing) {
      long startMillis = host.clockMillis().getAsLong();
      long target = handedOver;
      try {
        if (!closed && syncFailure.isEmpty() && target > synced) {
          syncUpTo(target);
        }
      } catch (IOException failure) {
        syncFailure = "syncing the log failed: " + reason(failure) + ". Restart this server";
      }
      synchronized (this) {
        syncRunning = false;
        if (closed || !syncFailure.isEmpty()) {
          return;
        }
        synced = target;
        unsyncedSinceMillis = handedOver > target ? startMillis : NOTHING_UNSYNCED;
        advance();
      }
    }
    afterSync.run();
  }

  private void syncUpTo(long target) throws IOException {
    List<LogSegment> segments;
    synchronized (index) {
      Long first = index.segments.floorKey(synced);
      segments = List.copyOf(index.segments.subMap(first == null ? 0 : first, target).values());
    }
    for (LogSegment segment : segments) {
      segment.opened().sync();
    }
    segments.subList(0, segments.size() - 1).forEach(full -> disk.uncache(full.name()));
    long newest = segments.get(segments.size() - 1).start;
    if (newest > namedSegment) {
      disk.syncNames();
      namedSegment = newest;
    }
    marker.synced(target, host.clockMillis().getAsLong());
  }

  /** Acknowledges what may be, and starts a sync that is due. */
  private void advance() {
    long ageMillis =
        unsyncedSinceMillis == NOTHING_UNSYNCED
            ? 0
            : host.clockMillis().getAsLong() - unsyncedSinceMillis;
    boolean healthy = syncFailure.isEmpty() && !closed;
    written =
        Math.max(written, healthy && ageMillis < settings.fsyncMillis() ? handedOver : synced);
    wake(awaitingAcknowledgement, written);
    wake(awaitingSync, synced);
    // The other half of the interval is the sync's time to finish.
    boolean due = syncWanted > synced || ageMillis >= settings.fsyncMillis() / 2;
    if (healthy && due && handedOver > synced && !syncRunning) {
      syncRunning = true;
      sync.request();
    }
  }

  private void wake(ArrayDeque<Waiters> waiting, long reached) {
    while (!waiting.isEmpty() && waiting.element().end() <= reached) {
      BitSet shards = waiting.remove().shards();
      for (int shard = shards.nextSetBit(0); shard >= 0; shard = shards.nextSetBit(shard + 1)) {
        host.wake().accept(shard);
      }
    }
  }

  /** Blocks until all that was appended is synced, and marks the stop as orderly. */
  void finish() throws IOException {
    synchronized (writing) {
      writeAppended();
      syncHandedOver();
      if (!syncFailure.isEmpty()) {
        throw new IOException(syncFailure);
      }
      closed = true;
      // Records that a full disk did not take were never acknowledged, so the stop is orderly too.
      marker.stopped(synced);
    }
  }

  /** Waits for the disk calls under way, and makes no more. */
  void close() throws IOException {
    closed = true;
    synchronized (writing) {
      synchronized (syncing) {
        marker.close();
      }
    }
  }

  static String reason(IOException failure) {
    return Objects.requireNonNullElse(failure.getMessage(), failure.toString());
  }
}
