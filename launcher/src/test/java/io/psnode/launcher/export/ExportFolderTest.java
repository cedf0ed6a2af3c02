package io.psnode.launcher.export;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.storage.LocalLocation;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Who may write and remove files in an export's folder. */
class ExportFolderTest {
  private static final TableVersion VERSION = new TableVersion("cluster", 1, List.of(1L));
  private static final Duration EXPIRY = Duration.ofSeconds(2);

  @TempDir Path folder;

  private ExportFolder export() {
    TableDef table = TableDef.of(TableSpec.sparse("t", 1));
    return new ExportFolder(new LocalLocation(folder), table, null, 1 << 20, bytes -> {}, () -> {});
  }

  private ExportLease leaseOfAnotherMachine() {
    return new ExportLease(new LocalLocation(folder), EXPIRY, () -> {}, "unknown");
  }

  private List<String> names() {
    return List.of(folder.toFile().list());
  }

  @Test
  void leftoversAreRemovedOnlyIfNothingElseIsThere() throws IOException {
    List<String> leftovers =
        List.of(
            "unfinished",
            "manifest.json",
            "part-00000.safetensors",
            "part-00001.safetensors.unfinished");
    for (String name : leftovers) {
      Files.createFile(folder.resolve(name));
    }
    Path mine = Files.createFile(folder.resolve("notes.txt"));
    assertNotEmpty();
    Files.delete(mine);
    Files.writeString(folder.resolve("unfinished"), "a list of mine");
    assertNotEmpty();
    Files.writeString(folder.resolve("unfinished"), "");

    try (ExportFolder rerun = export()) {
      rerun.open(note -> {});
      rerun.finish(VERSION, null);
    }
    assertThat(names()).containsExactlyInAnyOrder("manifest.json", "part-00000.safetensors");
    assertNotEmpty();
  }

  private void assertNotEmpty() throws IOException {
    List<String> before = names();
    try (ExportFolder refused = export()) {
      assertThatThrownBy(() -> refused.open(note -> {})).hasMessageContaining("is not empty");
    }
    assertThat(names()).containsExactlyInAnyOrderElementsOf(before);
  }

  @Test
  void aLeaseThatIsRenewedFromAnotherMachineIsRespected() throws IOException {
    try (ExportLease running = leaseOfAnotherMachine();
        ExportLease second = leaseOfAnotherMachine()) {
      running.take(note -> {});
      assertThatThrownBy(() -> second.take(note -> {})).hasMessageContaining("is running");
      assertThat(running.isHeld()).isTrue();
    }
    assertThat(names()).isEmpty();
  }

  @Test
  void aLeaseThatIsNotRenewedExpires() throws IOException {
    Path silent = Files.createFile(folder.resolve("unfinished_unknown_ab_7"));
    try (ExportLease next = leaseOfAnotherMachine()) {
      next.take(note -> assertThat(silent).exists());
      assertThat(next.isHeld()).isTrue();
      assertThat(silent).doesNotExist();
    }
  }

  @Test
  void anExportThatWasTakenForDeadLeavesItsSuccessorsFilesAlone() throws IOException {
    try (ExportFolder paused = export()) {
      paused.open(note -> {});
      for (String name : names().stream().filter(ExportLease::isLease).toList()) {
        Files.delete(folder.resolve(name));
      }
      try (ExportFolder successor = export()) {
        successor.open(note -> {});
        successor.finish(VERSION, null);
      }
      assertThatThrownBy(() -> paused.finish(VERSION, null)).hasMessageContaining("taken over");
    }
    assertThat(names()).containsExactlyInAnyOrder("manifest.json", "part-00000.safetensors");
  }
}
