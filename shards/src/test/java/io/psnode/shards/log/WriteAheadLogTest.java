package io.psnode.shards.log;

import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.shards.disk.SimulatedDisk;
import io.psnode.shards.logformat.LogEntry;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class WriteAheadLogTest {
  private static final int MIN_BYTES = 64 << 10;

  private final SimulatedDisk disk = new SimulatedDisk(1);
  private final SplittableRandom random = new SplittableRandom(1);

  private LogFixture open(long boot, long fsyncMillis) {
    return new LogFixture(disk, boot, fsyncMillis, MIN_BYTES);
  }

  @Test
  void anEntryIsAcknowledgedOnceTheSystemHasItAndWithAlwaysOnceItIsSynced() {
    for (long fsyncMillis : new long[] {1_000, 0}) {
      LogFixture run = open(1, fsyncMillis);
      run.runAll();
      long position = run.append(0);
      assertThat(run.log.copy(0).written()).isLessThan(position);
      run.runAllButSyncs();
      assertThat(run.log.copy(0).written() >= position).isEqualTo(fsyncMillis > 0);
      run.runAll();
      assertThat(run.log.copy(0).written()).isEqualTo(position);
    }
  }

  @Test
  void acknowledgementsStopWhileASyncIsLaterThanItsInterval() {
    LogFixture run = open(1, 1_000);
    long lastInTime = 0;
    for (; run.nowMillis < 3_000; run.nowMillis += 100) {
      long position = run.append(0);
      lastInTime = run.nowMillis < 1_000 ? position : lastInTime;
      run.runAllButSyncs();
    }
    assertThat(run.log.copy(0).written()).isEqualTo(lastInTime);

    run.runAll();
    assertThat(run.log.copy(0).written()).isGreaterThan(lastInTime);
  }

  @Test
  void oneWriteThatWaitsForALateSyncCountsAndMakesTheDiskSlowForAWhile() {
    LogFixture run = open(1, 1_000);
    run.append(0);
    run.runAllButSyncs();
    run.nowMillis += 1_000;
    run.append(0);
    for (int ticks = 0; ticks < 20; ticks++) {
      assertThat(run.log.status().slow()).isEqualTo(ticks > 15);
      run.runAllButSyncs();
      run.log.tick();
    }
    for (int ticks = 0; ticks < 50; ticks++) {
      run.runAll();
      run.log.tick();
    }

    assertThat(run.log.status().slow()).isFalse();
    assertThat(run.log.status().waitedMillis()).isEqualTo(19 * WriteAheadLog.TICK_MILLIS);
  }

  @Test
  void diskUseLevelsOffAndARestartStillFindsEverything() {
    LogFixture run = new LogFixture(disk, 1, 1_000, MIN_BYTES);
    for (int round = 0; round < 20; round++) {
      run.work(random, 200);
      assertThat(disk.usedBytes()).isLessThan(MIN_BYTES * 3 / 2);
    }
    assertThat(run.log.status().appendedBytes()).isGreaterThan(10L * MIN_BYTES);

    LogFixture next = open(1, 1_000);
    assertThat(next.intact).isTrue();
    assertThat(next.indexes).isEqualTo(run.indexes);
  }

  @Test
  void aSmallDiskGetsAShorterLogAndNeverFills() {
    disk.capacityBytes = 300 << 10;
    LogFixture run = new LogFixture(disk, 1, 1_000, 512 << 10);
    for (int round = 0; round < 30; round++) {
      run.work(random, 100);
      assertThat(run.log.fault()).isEmpty();
    }
    assertThat(run.log.status().appendedBytes()).isGreaterThan(2 * disk.capacityBytes);
  }

  @Test
  void writesWaitWhileSnapshotsAreLateAndGoOnAfterThem() {
    LogFixture run = open(1, 1_000);
    while (!run.log.copy(0).congested()) {
      run.append(0);
      run.runAll();
      assertThat(run.indexes[0]).isLessThan(100);
    }

    run.takeSnapshots();
    run.runAll();
    assertThat(run.log.copy(0).congested()).isFalse();
  }

  @Test
  void aLogAtItsLimitWithNoSnapshotComingIsAFault() {
    LogFixture run = open(1, 1_000);
    for (int ticks = 0; ticks < 100; ticks++) {
      run.append(0);
      run.log.tick();
      run.runAll();
    }

    assertThat(run.log.fault()).contains("no snapshot");
  }

  @Test
  void moreHistoryIsKeptWhileACopyIsAwayButNotWithoutBound() {
    LogFixture run = open(1, 1_000);
    run.log.copy(0).keepHistory(true);
    run.work(random, 150);
    assertThat(run.log.status().snapshots()).isPositive();
    assertThat(run.read(run.log.copy(0).operations(0, run.indexes[0])))
        .hasSize((int) run.indexes[0]);

    run.work(random, 200);
    assertThat(run.log.copy(0).operations(0, run.indexes[0])).isNull();
  }

  @Test
  void aCopyWhoseFileIsRepairedLosesNothingToTheRunsInBetween() {
    LogFixture run = open(1, 1_000);
    run.work(random, 100);
    byte[] snapshot = disk.contents("shard-0.snapshot");
    disk.overwrite("shard-0.snapshot", new byte[100]);
    LogFixture damaged = open(1, 1_000);
    assertThat(damaged.indexes[0]).isEqualTo(LogFixture.UNREADABLE);
    for (int i = 0; i < 100; i++) {
      damaged.append(1);
      damaged.runAll();
    }

    disk.overwrite("shard-0.snapshot", snapshot);
    assertThat(open(1, 1_000).indexes[0]).isEqualTo(run.indexes[0]);
  }

  @Test
  void aFailedSyncIsNeverTakenForMendedByTheNext() {
    LogFixture run = open(1, 0);
    disk.syncsFail = true;
    long position = run.append(0);
    run.runAll();
    disk.syncsFail = false;
    run.log.tick();
    run.runAll();

    assertThat(run.log.fault()).contains("Input/output error", "Restart");
    assertThat(run.log.copy(0).written()).isLessThan(position);
  }

  @Test
  void onlyAnOrderlyStopOrAlwaysLeavesNoDoubtAfterAReboot() throws IOException {
    open(1, 1_000).work(random, 10);
    LogFixture afterPowerCut = open(2, 1_000);
    assertThat(afterPowerCut.intact).isFalse();

    afterPowerCut.log.close();
    LogFixture afterOrderlyStop = open(3, 0);
    assertThat(afterOrderlyStop.intact).isTrue();
    assertThat(open(4, 1_000).intact).isTrue();
    assertThat(open(5, 1_000).intact).isFalse();
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void withAlwaysHarmToTheLastRecordIsNoticedJustIfItWasAcknowledged(boolean acknowledged) {
    List<UnaryOperator<byte[]>> harms =
        List.of(
            bytes -> Arrays.copyOf(bytes, bytes.length - 1),
            bytes ->
                Arrays.copyOf(Arrays.copyOf(bytes, (bytes.length - 1) / 128 * 128), bytes.length),
            bytes -> {
              bytes[bytes.length - 1] ^= 1;
              return bytes;
            });
    for (int seed = 0; seed < 30; seed++) {
      SimulatedDisk own = new SimulatedDisk(seed);
      LogFixture run = new LogFixture(own, 1, 0, 1 << 20);
      run.runAll();
      long position = run.append(0);
      run.runAllButSyncs();
      if (acknowledged) {
        run.runAll();
      }
      assertThat(run.log.copy(0).written() >= position).isEqualTo(acknowledged);
      String segment = new LogSegment(0).name();
      byte[] harmed = harms.get(seed % harms.size()).apply(own.contents(segment));
      own.cutPower();
      own.overwrite(segment, harmed);

      LogFixture next = new LogFixture(own, 2, 0, 1 << 20);
      assertThat(!next.intact || next.indexes[0] == LogFixture.UNREADABLE).isEqualTo(acknowledged);
    }
  }

  @ParameterizedTest
  @ValueSource(longs = {1_000, 0})
  void aCopyOfAFolderIsTrustedJustIfItsRunHadStoppedInOrder(long fsyncMillis) throws IOException {
    LogFixture run = open(1, fsyncMillis);
    run.work(random, 10);
    Runnable putBackRunning = disk.backup();
    run.work(random, 10);
    run.log.close();
    Runnable putBackStopped = disk.backup();

    putBackRunning.run();
    assertThat(open(1, fsyncMillis).intact).isFalse();
    assertThat(open(1, fsyncMillis).intact).as("after a crash of the copy").isTrue();
    putBackStopped.run();
    assertThat(open(2, fsyncMillis).intact).isTrue();
  }

  @ParameterizedTest
  @ValueSource(longs = {1_000, 0})
  void aBackupThatIsCopiedOverItsFolderIsDoubtedOnce(long fsyncMillis) {
    LogFixture run = new LogFixture(disk, 1, fsyncMillis, 1 << 20);
    run.work(random, 20);
    Map<String, byte[]> backup = disk.list().stream().collect(toMap(name -> name, disk::contents));
    run.work(random, 20);
    backup.forEach(disk::overwrite);

    assertThat(open(1, fsyncMillis).intact).isFalse();
    assertThat(open(1, fsyncMillis).intact).isTrue();
  }

  @Test
  void operationsThatWereDroppedBackAreNeitherReplayedNorSentOn() {
    LogFixture run = open(1, 1_000);
    for (int i = 0; i < 5; i++) {
      run.append(0);
    }
    CopyLog copy = run.log.copy(0);
    copy.append(LogEntry.Kind.DROP_BACK, 0, 3, 0, new byte[0], ByteBuffer.allocate(0));
    run.indexes[0] = 3;
    run.append(0);

    assertThat(run.read(copy.operations(2, 4))).extracting(LogEntry::index).containsExactly(3L, 4L);
    assertThat(copy.operations(4, 5)).isNull();
    assertThat(open(1, 1_000).indexes[0]).isEqualTo(4);
  }

  @Test
  void itSaysBeforehandWhichGrowthWouldStopAllWrites() {
    SimulatedDisk small = new SimulatedDisk(1);
    small.capacityBytes = 1 << 20;
    LogFixture fixture = new LogFixture(small, 1, 1_000, 64 << 10);

    assertThat(fixture.log.copy(0).hasRoomFor(500_000)).isTrue();
    assertThat(fixture.log.copy(0).hasRoomFor(900_000)).isFalse();
  }
}
