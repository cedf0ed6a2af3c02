package io.psnode.shards.log;

import io.psnode.shards.disk.Disk;
import io.psnode.shards.logformat.LogEntry;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;

/**
 * A log whose threads run when the test says so. Each copy's state is the number of operations that
 * it has had, and an operation's bytes follow from its shard and index.
 */
final class LogFixture {
  static final int SHARDS = 3;
  static final long UNREADABLE = -1;

  final WriteAheadLog log;
  final boolean intact;
  final long[] indexes = new long[SHARDS];
  final ArrayDeque<Runnable> syncs = new ArrayDeque<>();
  long nowMillis;

  private final ArrayDeque<Runnable> tasks = new ArrayDeque<>();

  LogFixture(Disk disk, long boot, long fsyncMillis, long minBytes) {
    LogHost host =
        new LogHost(
            tasks::add, syncs::add, tasks::add, tasks::add, () -> nowMillis, () -> 0, shard -> {});
    try {
      LogScan scan = new LogScan(disk, new LogSettings(SHARDS, 7, boot, fsyncMillis, minBytes));
      intact = scan.intact();
      log = new WriteAheadLog(scan, host);
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
    for (int shard = 0; shard < SHARDS; shard++) {
      indexes[shard] = replay(shard);
    }
  }

  static byte[] bytesOf(int shard, long index) {
    SplittableRandom random = new SplittableRandom(index * SHARDS + shard);
    byte[] bytes = new byte[random.nextInt(1, 600)];
    random.nextBytes(bytes);
    return bytes;
  }

  /** Returns the position after the operation. */
  long append(int shard) {
    long index = ++indexes[shard];
    ByteBuffer body = ByteBuffer.wrap(bytesOf(shard, index));
    return log.copy(shard).append(LogEntry.Kind.OPERATION, 1, index, index - 1, new byte[0], body);
  }

  /** Appends to random shards, with time passing and every thread keeping up. */
  void work(SplittableRandom random, int operations) {
    for (int left = operations; left > 0; left--) {
      append(random.nextInt(SHARDS));
      nowMillis += 50;
      log.tick();
      runAll();
      takeSnapshots();
    }
  }

  void takeSnapshots() {
    for (int shard = 0; shard < SHARDS; shard++) {
      CopyLog copy = log.copy(shard);
      if (copy.wantsSnapshot()) {
        SnapshotWriter file = copy.startSnapshot(indexes[shard], indexes[shard], new byte[0]);
        file.write(bytesOf(shard, indexes[shard]));
        file.finish();
        runAllButSyncs();
      }
    }
  }

  void runAllButSyncs() {
    while (!tasks.isEmpty()) {
      tasks.remove().run();
    }
  }

  void runAll() {
    for (runAllButSyncs(); !syncs.isEmpty(); runAllButSyncs()) {
      syncs.remove().run();
    }
  }

  /** Null if they cannot be read. */
  List<LogEntry> read(EntryReader reader) {
    List<LogEntry> entries = new ArrayList<>();
    while (!reader.ended()) {
      LogEntry entry = reader.poll();
      if (entry != null) {
        entries.add(entry);
      } else if (reader.failure() != null) {
        return null;
      }
      runAllButSyncs();
    }
    return entries;
  }

  /** Fails the test if the entries are anything but a prefix of what was appended. */
  private long replay(int shard) {
    EntryReader reader = log.copy(shard).replay();
    List<LogEntry> entries = reader == null ? List.of() : read(reader);
    if (entries == null) {
      return UNREADABLE;
    }
    long index = 0;
    for (LogEntry entry : entries) {
      index =
          switch (entry.kind()) {
            case BEGIN -> entry.index();
            case OPERATION -> index + 1;
            default -> index;
          };
      boolean hasBytes =
          entry.kind() == LogEntry.Kind.OPERATION || entry.kind() == LogEntry.Kind.CHUNK;
      if (entry.index() != index
          || (hasBytes && !Arrays.equals(entry.payload(), bytesOf(shard, index)))) {
        throw new AssertionError("shard " + shard + " replays " + entry + " at " + index);
      }
    }
    return index;
  }
}
