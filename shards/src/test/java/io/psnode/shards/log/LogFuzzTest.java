package io.psnode.shards.log;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.psnode.shards.disk.SimulatedDisk;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

/** Whatever happens to its files, a copy is refused, whole, or a prefix that is known to be one. */
class LogFuzzTest {
  private static final int SEEDS = 1_500;
  private static final int MIN_BYTES = 48 << 10;
  private static final ThreadMXBean THREAD = (ThreadMXBean) ManagementFactory.getThreadMXBean();

  @Test
  void damagedFilesGiveARefusalOrACleanPrefix() {
    int[] refusedShortWhole = new int[3];
    for (int seed = 0; seed < SEEDS; seed++) {
      SplittableRandom random = new SplittableRandom(seed);
      SimulatedDisk disk = new SimulatedDisk(seed);
      LogFixture before = new LogFixture(disk, 1, 400, MIN_BYTES);
      before.work(random, random.nextInt(1, 70));
      for (int left = random.nextInt(1, 4); left > 0 && disk.list().size() > 1; left--) {
        damage(disk, random);
      }

      long allocated = THREAD.getCurrentThreadAllocatedBytes();
      LogFixture after = new LogFixture(disk, 1, 400, MIN_BYTES);
      assertThat(THREAD.getCurrentThreadAllocatedBytes() - allocated).isLessThan(8 << 20);
      for (int shard = 0; shard < LogFixture.SHARDS; shard++) {
        long found = after.indexes[shard];
        int outcome = found == LogFixture.UNREADABLE ? 0 : found < before.indexes[shard] ? 1 : 2;
        refusedShortWhole[outcome]++;
        assertThat(found).as("seed %d", seed).isLessThanOrEqualTo(before.indexes[shard]);
        assertThat(outcome == 1 && after.intact).as("a silent loss, seed %d", seed).isFalse();
      }
      after.runAll();
      long[] again = new LogFixture(disk, 1, 400, MIN_BYTES).indexes;
      for (int shard = 0; shard < LogFixture.SHARDS; shard++) {
        // A second start may find that a copy which was refused out of caution is whole.
        long whole = after.intact ? before.indexes[shard] : again[shard];
        long found = after.indexes[shard];
        assertThat(again[shard])
            .as("a second start, seed %d", seed)
            .isIn(found, found == LogFixture.UNREADABLE ? whole : found);
      }
    }
    assertThat(Arrays.stream(refusedShortWhole).min().orElseThrow()).isGreaterThan(SEEDS / 50);
  }

  @Test
  void aPowerCutLeavesEveryCopyReadableWithAllThatWasSynced() {
    int crashes = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
      SplittableRandom random = new SplittableRandom(seed);
      SimulatedDisk disk = new SimulatedDisk(seed);
      LogFixture before = new LogFixture(disk, 1, 0, MIN_BYTES);
      before.work(random, random.nextInt(0, 50));
      long[] synced = before.indexes.clone();
      disk.crashAfter(random.nextInt(60));
      try {
        for (int left = random.nextInt(20); left > 0; left--) {
          before.append(random.nextInt(LogFixture.SHARDS));
          before.runAllButSyncs();
          before.takeSnapshots();
        }
        before.runAll();
      } catch (SimulatedDisk.Crash inMidCall) {
        crashes++;
      }
      disk.crashAfter(-1);
      disk.cutPower();

      LogFixture repaired = new LogFixture(disk, 2, 0, MIN_BYTES);
      repaired.runAllButSyncs();
      disk.cutPower(); // A second cut, before the run that repaired the first has synced anything.

      LogFixture after = new LogFixture(disk, 3, 0, MIN_BYTES);

      assertThat(repaired.intact && after.intact).as("no needless doubt, seed %d", seed).isTrue();
      for (int shard = 0; shard < LogFixture.SHARDS; shard++) {
        assertThat(after.indexes[shard])
            .as("seed %d", seed)
            .isBetween(synced[shard], before.indexes[shard]);
      }
    }
    assertThat(crashes).isBetween(SEEDS / 10, SEEDS * 9 / 10);
  }

  private static void damage(SimulatedDisk disk, SplittableRandom random) {
    List<String> names = disk.list();
    String name = names.get(random.nextInt(names.size()));
    byte[] bytes = disk.contents(name);
    byte[] other = disk.contents(names.get(random.nextInt(names.size())));
    int at = random.nextInt(bytes.length + 1);
    int length = Math.min(bytes.length - at, random.nextInt(1, 900));
    switch (random.nextInt(7)) {
      case 0 -> {
        disk.delete(name);
        return;
      }
      case 1 -> {
        disk.flipABitOf(name);
        return;
      }
      case 2 -> bytes = Arrays.copyOf(bytes, at);
      case 3 -> Arrays.fill(bytes, at, at + length, (byte) (random.nextBoolean() ? 0 : 0x7f));
      case 4 -> System.arraycopy(other, 0, bytes, at, Math.min(length, other.length));
      case 5 ->
          bytes = ByteBuffer.allocate(bytes.length + other.length).put(bytes).put(other).array();
      default -> bytes = other;
    }
    disk.overwrite(name, bytes);
  }
}
