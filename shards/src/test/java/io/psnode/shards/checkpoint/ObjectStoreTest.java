package io.psnode.shards.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.SectionWriter;
import io.psnode.shards.storage.MemoryLocation;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Where nothing can be renamed, a leader crashes or is overtaken before each of its requests. */
class ObjectStoreTest {
  private final NavigableMap<String, byte[]> objects = new ConcurrentSkipListMap<>();
  private boolean conditional = true;

  private CheckpointFolder leader(MemoryLocation.Hook hook) {
    return new CheckpointFolder(new MemoryLocation(objects, conditional, hook, ""));
  }

  private CheckpointFolder sound() {
    return leader(() -> {});
  }

  private CheckpointFolder dyingAt(int request) {
    AtomicInteger left = new AtomicInteger(request);
    return leader(
        () -> {
          if (left.decrementAndGet() <= 0) {
            throw new IOException("dead");
          }
        });
  }

  /** The attempt's number is its checkpoint's time. */
  private static boolean save(CheckpointFolder store, long attempt) {
    try {
      store.create(attempt, "a");
      try (SectionWriter file = store.write(attempt, 0)) {
        file.finish(attempt, 1, List.of());
      }
      store.publish(
          attempt,
          new Manifest(
              Manifest.Versions.CURRENT,
              7,
              "a",
              Manifest.NAMED,
              1,
              attempt,
              null,
              true,
              "",
              List.of(),
              new Manifest.Training(Map.of(), List.of()),
              store.collectParts(attempt, 1),
              null));
      return true;
    } catch (Refusal failed) {
      store.discard(attempt);
      return false;
    }
  }

  /** As a successor does, with the same request. */
  private void takeOver() {
    CheckpointFolder successor = sound();
    successor.discardAttempts();
    assertThat(successor.list().withId(7) != null || save(successor, 2)).isTrue();
  }

  private void assertOneWholeCheckpoint(int step) {
    Manifest saved = sound().chain("a").last();
    assertThat(saved.shards().get(0).cutMillis()).isEqualTo(saved.createdMillis());
    String files = "/a/files-" + saved.createdMillis();
    assertThat(objects.keySet())
        .as("after request %d", step)
        .containsExactly(
            files + "/manifest.json.crc32c", files + "/shard-0000.rows", "/a/manifest.json");
  }

  @Test
  void clearingANamespaceLeavesNothingOfItAndAllOfTheOthers() {
    for (String namespace : List.of("default", "exp", "exp-2")) {
      assertThat(save(sound().of(namespace), 1)).isTrue();
    }
    sound().of("exp").create(2, "unfinished");

    sound().clear();
    sound().of("exp").clear();

    assertThat(objects.keySet()).hasSize(3).allMatch(key -> key.startsWith("/namespaces/exp-2/a/"));
  }

  @Test
  void aCrashInASaveShowsNoHalfAndTheNextSaveLeavesNothingOfIt() {
    boolean done = false;
    for (int step = 1; !done; step++) {
      objects.clear();
      done = save(dyingAt(step), 1) && objects.size() == 3;
      assertThat(sound().list().unreadable()).isEmpty();
      sound().list().readable().forEach(saved -> sound().chain(saved.name()));
      takeOver();
      assertOneWholeCheckpoint(step);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aLeaderThatWakesUpLateHarmsNothing(boolean conditionalWrites) {
    conditional = conditionalWrites;
    AtomicInteger left = new AtomicInteger();
    for (int step = 1; left.get() <= 0; step++) {
      objects.clear();
      left.set(step);
      long[] announced = {0};
      boolean saved =
          save(
              leader(
                  () -> {
                    if (left.decrementAndGet() == 0) {
                      takeOver();
                      announced[0] = sound().read("a").createdMillis();
                    }
                  }),
              1);
      sound().discardAttempts();
      assertOneWholeCheckpoint(step);
      long kept = sound().read("a").createdMillis();
      assertThat(announced[0]).isIn(0L, kept);
      assertThat(!saved || kept == 1).as("it reports only its own as saved").isTrue();
    }
  }

  @Test
  void aCrashInARemovalShowsNoHalf() {
    boolean done = false;
    for (int step = 1; !done; step++) {
      objects.clear();
      save(sound(), 1);
      try {
        dyingAt(step).delete("a");
        done = true;
      } catch (Refusal dead) {
        assertThat(sound().list().unreadable()).isEmpty();
      }
      boolean listed = !sound().list().readable().isEmpty();
      sound().discardAttempts();
      if (listed) {
        assertOneWholeCheckpoint(step);
      } else {
        assertThat(objects).as("after request %d", step).isEmpty();
      }
    }
  }

  /** It takes so many more files, and lets any be read or deleted. */
  private CheckpointFolder fullAfter(int files) {
    AtomicInteger left = new AtomicInteger(files);
    return leader(
        new MemoryLocation.Hook() {
          @Override
          public void beforeRequest() {}

          @Override
          public void beforeCreating(String key) throws IOException {
            if (left.getAndDecrement() <= 0) {
              throw new IOException("full");
            }
          }
        });
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aSaveThatAFullStoreFailedCanBeDeletedThereAndNeverAppears(boolean wholeNamespace) {
    int files = 0;
    for (; !save(fullAfter(files), 1); files++) {
      if (wholeNamespace) {
        sound().create(2, "unfinished");
        fullAfter(0).clear();
      } else {
        fullAfter(0).delete("a");
      }
      assertThat(objects).as("full after %d files", files).isEmpty();
    }
    assertThat(files).isGreaterThan(5);
  }

  @Test
  void aCrashWhileAnUnpublishedSaveIsDeletedShowsNoHalf() {
    int files = 0;
    while (!save(fullAfter(files + 1), 1)) {
      objects.clear();
      files++;
    }
    boolean done = false;
    for (int step = 1; !done; step++) {
      objects.clear();
      save(fullAfter(files), 1);
      try {
        dyingAt(step).delete("a");
        done = true;
      } catch (Refusal dead) {
        assertThat(sound().list().readable()).isEmpty();
      }
      sound().discardAttempts();
      if (!objects.isEmpty()) {
        assertOneWholeCheckpoint(step);
      }
    }
  }
}
