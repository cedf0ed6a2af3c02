package io.psnode.shards.log;

import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;

/**
 * A server's log, for all its shards. It has no thread or clock of its own, so the simulator runs
 * it too. Thread-safe; only starting and stopping block.
 */
public final class WriteAheadLog {
  /** How often {@link #tick} is called. Ticks, unlike a clock, stand still while a process does. */
  public static final int TICK_MILLIS = 200;

  private static final int STALL_SECONDS = 5;
  private static final long LAST_TEN_SECONDS = (1L << (10_000 / TICK_MILLIS)) - 1;
  private static final int SLOW_TICKS = 3_000 / TICK_MILLIS;

  final LogScan scan;
  final LogHost host;
  final LogBuffer buffer;
  final LogWriter writer;
  final LogCompactor compactor;

  private final List<CopyLog> copies;
  private final long startPosition;
  private final AtomicLong appended = new AtomicLong();
  private final Set<Integer> damagedShards = ConcurrentHashMap.newKeySet();

  /** The log is measured again once it has grown past this, and at every tick. */
  private volatile long compactAt;

  private volatile String fault = "";
  private volatile long waitedMillis;

  /** A bit for each recent tick, set if writes waited for the disk then. */
  private volatile long recentWaits;

  // Touched only by the thread that ticks.
  private long writtenAtLastTick;
  private long appendedAtLastTick;
  private int stalledTicks;
  private long compactedAtLastTick;
  private int compactionStalledTicks;

  /** Cuts off the torn tail that the scan found, if any, and goes on from there. */
  public WriteAheadLog(LogScan scan, LogHost host) throws IOException {
    this.scan = scan;
    this.host = host;
    scan.repair();
    MarkerFile marker = MarkerFile.start(scan.disk, scan.settings, scan.index.end);
    startPosition = scan.index.end;
    buffer = new LogBuffer(scan.index, scan.settings);
    writer = new LogWriter(scan, buffer, marker, host, this::compact);
    compactor = new LogCompactor(scan, buffer, writer, host);
    copies =
        IntStream.range(0, scan.settings.shards())
            .<CopyLog>mapToObj(shard -> new ShardLog(this, shard))
            .toList();
    appended(scan.index.end);
  }

  public CopyLog copy(int shard) {
    return copies.get(shard);
  }

  /** One thread at a time may call it. */
  @SuppressWarnings("NonAtomicVolatileUpdate") // One thread writes; others only read.
  public void tick() {
    writer.tick(appended.get());
    compact();
    long written = writer.written;
    stalledTicks = written == writtenAtLastTick && written < appended.get() ? stalledTicks + 1 : 0;
    writtenAtLastTick = written;
    long compacted = compactor.progress();
    boolean stuck = compacted == compactedAtLastTick && compactor.holdsWritesUp();
    compactionStalledTicks = stuck ? compactionStalledTicks + 1 : 0;
    compactedAtLastTick = compacted;
    // A slow sync holds acknowledgements back long before the queue is full.
    boolean waited = congested() || written < appendedAtLastTick;
    appendedAtLastTick = appended.get();
    waitedMillis = waitedMillis + (waited ? TICK_MILLIS : 0);
    recentWaits = ((recentWaits << 1) | (waited ? 1 : 0)) & LAST_TEN_SECONDS;
    fault = diagnose();
  }

  private String diagnose() {
    for (String failure : List.of(writer.syncFailure, writer.writeFailure, compactor.failure)) {
      if (!failure.isEmpty()) {
        return failure;
      }
    }
    if (stalledTicks * TICK_MILLIS >= STALL_SECONDS * 1_000) {
      return "the disk has not answered for " + STALL_SECONDS + " s";
    }
    if (compactionStalledTicks * TICK_MILLIS >= STALL_SECONDS * 1_000) {
      return "the log is at its limit, and no snapshot is being written: the disk hangs, or a copy is unreadable";
    }
    // Coming back with no room to spare, the server would only step aside again.
    return compactor.freeBytes < buffer.segmentWeight ? fault : "";
  }

  /** Why the disk takes no writes; empty if it does. */
  public String fault() {
    return fault;
  }

  public LogStatus status() {
    synchronized (scan.index) {
      return new LogStatus(
          scan.index.bytes(),
          compactor.limitBytes,
          scan.index.snapshotBytes(),
          compactor.freeBytes,
          scan.index.end - writer.synced,
          scan.index.end - startPosition,
          compactor.snapshots,
          Long.bitCount(recentWaits) >= SLOW_TICKS,
          waitedMillis,
          damagedShards.size(),
          fault);
    }
  }

  void noteDamage(int shard) {
    damagedShards.add(shard);
  }

  boolean congested() {
    return compactor.overLimit || appended.get() - writer.written > scan.settings.queueBytes();
  }

  void appended(long position) {
    appended.accumulateAndGet(position, Math::max);
    writer.requestWrite();
    if (position > compactAt) {
      compactAt = position + buffer.segmentWeight;
      compact();
    }
  }

  private void compact() {
    compactor.request();
  }

  /**
   * Syncs everything and closes the files, so that even a restart of the machine leaves no doubt.
   * Call it once the shards have stopped.
   */
  public void close() throws IOException {
    try {
      writer.finish();
    } finally {
      abandon();
    }
  }

  /** Closes the files as they are, as the death of the process would. */
  public void abandon() throws IOException {
    compactor.close();
    writer.close();
    List<LogSegment> segments;
    synchronized (scan.index) {
      segments = List.copyOf(scan.index.segments.values());
    }
    for (LogSegment segment : segments) {
      segment.close();
    }
  }
}
