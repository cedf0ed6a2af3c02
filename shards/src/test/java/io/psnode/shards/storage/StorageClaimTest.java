package io.psnode.shards.storage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.NavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** The store here has neither locks nor conditional writes. */
class StorageClaimTest {
  private static final long EXPIRED = StorageClaim.EXPIRY_MILLIS + 1;

  private final NavigableMap<String, byte[]> objects = new ConcurrentSkipListMap<>();
  private long nowMillis;

  private StorageClaim claim(String cluster, long node, MemoryLocation.Hook hook) {
    return new StorageClaim(
        new MemoryLocation(objects, false, hook, ""), cluster, node, "far", () -> nowMillis);
  }

  private StorageClaim claim(String cluster, long node) {
    return claim(cluster, node, () -> {});
  }

  @Test
  void aPlaceIsOwnedWhileAnyServerOfItsClusterRuns() throws IOException {
    StorageClaim first = claim("ours", 1);
    StorageClaim second = claim("ours", 2);
    StorageClaim rival = claim("theirs", 3);
    assertThat(first.hold() && second.hold()).isTrue();
    first.close();
    for (int round = 0; round < 3; round++) {
      assertThat(rival.hold()).isFalse();
      second.renew();
      nowMillis += EXPIRED;
    }
    assertThat(objects).hasSize(1);
    second.close();
    assertThat(rival.hold()).isTrue();
    rival.close();
    assertThat(objects).isEmpty();
  }

  @Test
  void aFrozenOwnerLosesThePlaceAndKnowsIt() throws IOException {
    StorageClaim frozen = claim("ours", 1);
    StorageClaim rival = claim("theirs", 2);
    assertThat(frozen.hold()).isTrue();
    assertThat(rival.hold()).isFalse();
    nowMillis += EXPIRED;
    assertThat(rival.hold()).isTrue();
    frozen.renew();
    assertThat(frozen.hold()).isFalse();
    assertThat(rival.hold()).isTrue();
  }

  @Test
  void timeInWhichTheStoreWasDownDoesNotCount() throws IOException {
    AtomicBoolean down = new AtomicBoolean();
    StorageClaim rival =
        claim(
            "theirs",
            2,
            () -> {
              if (down.get()) {
                throw new IOException("down");
              }
            });
    assertThat(claim("ours", 1).hold()).isTrue();
    assertThat(rival.hold()).isFalse();
    down.set(true);
    assertThatThrownBy(rival::hold).hasMessage("down");
    nowMillis += EXPIRED;
    down.set(false);
    assertThat(rival.hold()).isFalse();
  }

  @Test
  void twoClustersNeverBothWinWhereverOneIsOvertaken() throws IOException {
    for (boolean renewing : new boolean[] {false, true}) {
      for (int step = 1; step <= 6; step++) {
        objects.clear();
        StorageClaim quick = claim("quick", 2);
        AtomicInteger left = new AtomicInteger(-1);
        AtomicBoolean quickWon = new AtomicBoolean();
        StorageClaim slow =
            claim(
                "slow",
                1,
                () -> {
                  if (left.decrementAndGet() == 0) {
                    quick.hold();
                    nowMillis += renewing ? EXPIRED : 0;
                    quickWon.set(quick.hold());
                  }
                });
        if (renewing) {
          assertThat(slow.hold()).isTrue();
          left.set(step);
          slow.renew();
        } else {
          left.set(step);
        }
        assertThat(slow.hold())
            .as("step %d, renewing %s", step, renewing)
            .isNotEqualTo(quickWon.get());
      }
    }
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void aProcessThatDiedOnThisMachineIsNotWaitedFor(@TempDir Path folder) throws Exception {
    Location root = new LocalLocation(folder);
    StorageClaim next = new StorageClaim(root, "new", 2, ProcessMark.OWN, () -> 0);
    Process owner = new ProcessBuilder("cat").start();
    try {
      assertThat(new StorageClaim(root, "old", 1, ProcessMark.of(owner.pid()), () -> 0).hold())
          .isTrue();
      assertThat(next.hold()).isFalse();
    } finally {
      owner.destroyForcibly().waitFor();
    }
    Files.createFile(folder.resolve(".owners/7f3a.1c")); // as a killed 0.1.0 server leaves it
    assertThat(next.hold()).isTrue();
    assertThat(root.resolve(".owners").list()).hasSize(1);
  }

  @Test
  void serversMissEachOtherOnlyInDifferentPlacesAndNotAtTheirStart() throws IOException {
    StorageClaim first = claim("ours", 1);
    StorageClaim second = claim("ours", -2);
    Location elsewhere = new MemoryLocation(objects, false, () -> {}, "elsewhere");
    StorageClaim apart = new StorageClaim(elsewhere, "ours", 3, "far", () -> nowMillis);
    assertThat(first.hold() && second.hold() && apart.hold()).isTrue();

    nowMillis += 9_000;
    assertThat(first.report().misses(-2, second.report())).as("listed before it came").isFalse();

    List.of(first, second, apart).forEach(StorageClaim::renew);
    assertThat(first.report().misses(-2, second.report())).isFalse();
    assertThat(first.report().misses(3, apart.report())).isTrue();
    assertThat(apart.report().misses(1, first.report())).isTrue();
  }

  @Test
  void aFrozenServerWhoseFileWasDeletedIsNotMissed() throws IOException {
    StorageClaim running = claim("ours", 1);
    StorageClaim frozen = claim("ours", 2);
    assertThat(frozen.hold() && running.hold()).isTrue();
    for (int round = 0; round < 2; round++) {
      nowMillis += EXPIRED;
      running.renew();
    }
    assertThat(running.report().holders()).containsExactly(1L);
    assertThat(running.report().misses(2, frozen.report())).isFalse();
  }

  @Test
  void renewalsThatKeepFailingAreAFaultUntilOneWorks() throws IOException {
    AtomicBoolean full = new AtomicBoolean();
    StorageClaim claim =
        claim(
            "ours",
            1,
            () -> {
              if (full.get()) {
                throw new IOException("no space left");
              }
            });
    assertThat(claim.hold()).isTrue();
    full.set(true);
    claim.renew();
    assertThat(claim.report().fault()).isEmpty();
    nowMillis += EXPIRED;
    claim.renew();
    assertThat(claim.report().fault()).isEqualTo("no space left");
    full.set(false);
    claim.renew();
    assertThat(claim.report().fault()).isEmpty();
  }
}
