package io.psnode.shards.folder;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.Vote;
import io.psnode.shards.disk.LocalDisk;
import io.psnode.shards.log.WriteAheadLog;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeRun;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class DataFolderTest {
  private static final Ballot BALLOT = new Ballot(3, 5, 7);
  private static final Vote VOTE = new Vote(BALLOT, BALLOT, ClusterState.initial(List.of(5L)));

  private Path path;
  private long id;
  private NodeRun firstRun;

  @BeforeEach
  void useOnce(@TempDir Path parent) throws IOException {
    path = parent.resolve("data/node");
    DataFolder folder = started(path);
    NodeStore store = folder.store();
    store.joined("the cluster", "ads", List.of());
    long number = store.save(VOTE);
    await().pollInterval(Duration.ofMillis(5)).until(() -> store.saved() == number);
    id = store.nodeId();
    firstRun = store.run();
    folder.abandon();
  }

  private static DataFolder started(Path path) {
    DataFolder folder = DataFolder.open(path, 4, "ads");
    folder.start(Duration.ofSeconds(1), Runnable::run, () -> 0, shard -> {}, () -> {});
    return folder;
  }

  private Map<Path, Integer> contents() throws IOException {
    Map<Path, Integer> contents = new TreeMap<>();
    try (Stream<Path> files = Files.list(path)) {
      for (Path file : files.toList()) {
        contents.put(file, Arrays.hashCode(Files.readAllBytes(file)));
      }
    }
    return contents;
  }

  private void assertRefusedUntouched(int shards, String... words) throws IOException {
    Map<Path, Integer> before = contents();
    assertThatThrownBy(() -> DataFolder.open(path, shards, "ads"))
        .isInstanceOf(FolderException.class)
        .hasMessageContainingAll(words);
    assertThat(contents()).isEqualTo(before);
  }

  @Test
  void theNextRunIsTheSameNodeWithTheSameVote() throws IOException {
    DataFolder folder = started(path);
    folder.close();

    assertThat(folder.store().nodeId()).isEqualTo(id);
    assertThat(folder.store().clusterId()).isEqualTo("the cluster");
    assertThat(folder.store().initial()).isEqualTo(VOTE);
    assertThat(folder.store().run().continues(firstRun)).isTrue();
  }

  @Test
  void aFolderOfAClusterWithAnotherNameIsRefusedAfterAnyNumberOfRuns() throws IOException {
    started(path).close();

    assertThatThrownBy(() -> DataFolder.open(path, 4, "search"))
        .isInstanceOf(FolderException.class)
        .hasMessageContainingAll("the cluster 'ads', not 'search'", "--cluster-name");
  }

  @Test
  void aNodeThatNeverHeldAStateMayCorrectItsClusterName(@TempDir Path fresh) throws IOException {
    DataFolder folder = started(fresh);
    NodeStore store = folder.store();
    store.joined("the cluster", "ads", List.of());
    long number = store.save(Vote.NONE);
    await().pollInterval(Duration.ofMillis(5)).until(() -> store.saved() == number);
    folder.close();

    DataFolder renamed = DataFolder.open(fresh, 4, "search");
    renamed.abandon();
    assertThat(renamed.store().nodeId()).isEqualTo(store.nodeId());
  }

  @Test
  void onlyItsOwnerCanReadIt() throws IOException {
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(path)))
        .isEqualTo("rwx------");
    for (Path file : contents().keySet()) {
      assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file)))
          .isEqualTo("rw-------");
    }
  }

  @Test
  void aFolderInUseIsRefused() throws IOException {
    DataFolder first = DataFolder.open(path, 4, "ads");
    assertRefusedUntouched(4, "in use", "--data-dir");
    first.abandon();
  }

  @Test
  void anotherShardCountOrRoleIsRefused() throws IOException {
    assertRefusedUntouched(8, "4 shards, not 8", "checkpoint");
    assertRefusedUntouched(0, "a server's", "--role");
  }

  @Test
  void aNewerFormatIsRefused() throws IOException {
    Files.writeString(path.resolve("FORMAT"), "ps-node data folder, format 2\n");
    assertRefusedUntouched(4, "format 2", "newer release");
  }

  @Test
  void aFolderWithSomebodysFilesIsRefused() throws IOException {
    path = Files.createDirectory(path.resolveSibling("home"));
    Files.writeString(path.resolve("notes.txt"), "mine");
    assertRefusedUntouched(4, "notes.txt", "empty folder");
  }

  @Test
  void oneDamagedCopyOfTheVoteIsMendedAndTwoAreRefused() throws IOException {
    Files.writeString(path.resolve("node-a"), "garbage garbage");
    DataFolder folder = started(path);
    folder.close();
    assertThat(folder.store().initial()).isEqualTo(VOTE);

    Files.writeString(path.resolve("node-a"), "garbage garbage");
    Files.writeString(path.resolve("node-b"), "garbage garbage");
    assertRefusedUntouched(4, "node-a and node-b are damaged");
  }

  @Test
  void aFolderThatHasLostItsIdentityIsNotTakenForANewOne() throws IOException {
    Files.delete(path.resolve("node-a"));
    Files.delete(path.resolve("node-b"));
    assertRefusedUntouched(4, "node-a", "missing");
  }

  @Test
  void aFolderThatWasPutBackFromABackupDoesNotContinueLaterRuns() throws IOException {
    byte[] backup = Files.readAllBytes(path.resolve("node-a"));
    DataFolder later = started(path);
    later.close();
    Files.write(path.resolve("node-a"), backup);
    DataFolder restored = started(path);
    restored.close();

    assertThat(restored.store().run().continues(later.store().run())).isFalse();

    DataFolder again = started(path);
    again.close();
    assertThat(again.store().run().continues(later.store().run())).isFalse();
    assertThat(again.store().run().continues(firstRun)).isTrue();
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void aCopyOfARunningFolderIsDoubtedAndTheFolderItselfIsNotWhereverItIsMoved() throws IOException {
    assumeTrue(new LocalDisk(path).birthOf("FORMAT") != 0, "the file system has no birth times");
    started(path).abandon();
    Path copy = Files.createDirectory(path.resolveSibling("copy"));
    for (Path file : contents().keySet()) {
      Files.copy(file, copy.resolve(file.getFileName()), StandardCopyOption.COPY_ATTRIBUTES);
      Files.setOwner(file, Files.getOwner(file));
    }
    DataFolder moved = started(Files.move(path, path.resolveSibling("moved")));
    moved.close();
    DataFolder copied = started(copy);
    copied.close();

    assertThat(moved.store().run().continues(firstRun)).isTrue();
    assertThat(copied.store().run().continues(firstRun)).isFalse();
  }

  @Test
  void aFolderThatIsTakenAwayFromItsNodeIsNamedAsThat() throws IOException {
    DataFolder folder = DataFolder.open(path, 4, "ads");
    WriteAheadLog log =
        folder.start(Duration.ofSeconds(1), Runnable::run, () -> 0, shard -> {}, () -> {});
    Files.move(path, path.resolveSibling("elsewhere"));

    await()
        .atMost(Duration.ofMinutes(1))
        .until(
            () -> {
              log.tick();
              return log.fault().contains("data folder was removed")
                  || log.fault().contains(path.toString());
            });
    folder.abandon();
  }

  @Test
  void aFolderIsTrustedThroughStartsThatTheClusterNeverHeardOfWhileItRemembersThem() {
    NodeRun run = firstRun;
    for (int start = 0; start < 100; start++) {
      run = run.next(0, true);
      assertThat(run.continues(firstRun)).isEqualTo(start <= 32);
    }
  }
}
