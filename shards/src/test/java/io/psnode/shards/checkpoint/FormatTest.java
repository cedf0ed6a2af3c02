package io.psnode.shards.checkpoint;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.gson.JsonParser;
import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.format.BlockBuffers;
import io.psnode.shards.checkpoint.format.JsonFiles;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.SectionWriter;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.rows.Records;
import io.psnode.shards.snapshot.Capture;
import io.psnode.shards.snapshot.SpareChunks;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.shards.store.Requests;
import io.psnode.shards.store.RowStore;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The files of a checkpoint and the folder's rules, on one shard and with no cluster. */
class FormatTest {
  private static final TableDef TABLE =
      Requests.table(
          1,
          TableSpec.sparse("t", 2)
              .optimizer(Optimizer.adagrad(0.5))
              .init(Initializer.zeros())
              .expireAfter(Duration.ofSeconds(100)));

  @TempDir Path root;
  private CheckpointFolder folder;
  private final RowStore store = emptyStore();
  private final SpareChunks spare = new SpareChunks();
  private final BlockBuffers buffers = new BlockBuffers(2);
  private List<TableDef> tables = List.of(TABLE);
  private long sequence;
  private long nowMillis;

  @BeforeEach
  void open() {
    folder = new CheckpointFolder(root);
  }

  private static RowStore emptyStore() {
    RowStore empty = new RowStore(new Arena(64 << 20), 0, 1);
    empty.define(TABLE);
    return empty;
  }

  private void push(float gradient, long... keys) {
    ByteBuffer section = Requests.push(TABLE, gradient, keys);
    store.write(section, 0, section.limit(), nowMillis);
  }

  private Manifest save(String name, Manifest base) {
    long partial = ++sequence;
    folder.create(partial, name);
    Manifest.Part since = base == null ? null : base.shards().get(0);
    try (SectionWriter file = folder.write(partial, 0);
        Capture capture =
            base == null
                ? store.capture(List.of(1), 0, List.of())
                : store.capture(List.of(1), since.storeId(), since.tables())) {
      for (List<byte[]> chunks = capture.take(spare, 1 << 20);
          chunks != null;
          chunks = capture.take(spare, 1 << 20)) {
        chunks.forEach(chunk -> file.append(Records.wrap(chunk)));
      }
      file.finish(nowMillis, capture.storeId(), capture.marks());
    }
    var manifest =
        new Manifest(
            Manifest.Versions.CURRENT,
            sequence,
            name,
            Manifest.AUTOMATIC,
            sequence,
            nowMillis,
            base == null ? null : new Manifest.Base(base.name(), base.id()),
            true,
            "",
            tables,
            new Manifest.Training(Map.of(), List.of()),
            folder.collectParts(partial, 1),
            null);
    assertThat(names()).as("before it is published").doesNotContain(name);
    folder.publish(partial, manifest);
    return manifest;
  }

  private RowStore restore(String name) {
    RowStore restored = emptyStore();
    read(
        name,
        buffers,
        section -> {
          restored.load(section);
          buffers.give(section);
        });
    return restored;
  }

  private void read(String name, BlockBuffers into, Consumer<ByteBuffer> sink) {
    var loader = new CheckpointLoader(folder.chain(name), Map.of(1, 1), 1, nowMillis);
    try (var cursor = loader.open(0, Set.of(0), into)) {
      for (var batches = cursor.next(); batches != null; batches = cursor.next()) {
        batches.forEach(batch -> batch.sections().forEach(sink));
      }
    }
  }

  private List<String> names() {
    return folder.list().readable().stream().map(Manifest::name).toList();
  }

  @Test
  void theBytesAreAsDocumented() throws IOException {
    nowMillis = 5_000;
    push(3, 42);
    save("a", null);

    ByteBuffer file = Records.wrap(Files.readAllBytes(root.resolve("a/shard-0000.rows")));
    assertThat(new String(Records.unwrap(file), 0, 8, US_ASCII)).isEqualTo("PSNROWS\0");
    assertThat(List.of(file.getInt(8), file.getInt(12))).containsExactly(1, 0);
    assertThat(file.getInt(16)).isEqualTo(file.limit() - 24).isEqualTo(72);
    CRC32C crc = new CRC32C();
    crc.update(Records.unwrap(file), 24, 72);
    assertThat(file.getInt(20)).isEqualTo((int) crc.getValue());

    ByteBuffer block = Records.wrap(Arrays.copyOfRange(Records.unwrap(file), 24, 96));
    assertThat(List.of(block.getInt(0), block.getInt(4), block.getInt(8), block.getInt(12)))
        .as("table, kind, count and width")
        .containsExactly(1, 100, 1, 7);
    assertThat(block.position(32).getLong()).isEqualTo(42);
    assertThat(block.getInt()).as("stamp").isEqualTo(1);
    assertThat(List.of(block.getFloat(), block.getFloat(), block.getFloat(), block.getFloat()))
        .containsExactly(-0.5f, -0.5f, 9f, 9f);
    assertThat(List.of(block.getInt(), block.getInt())).as("step, second").containsExactly(1, 5);
  }

  @Test
  void everyByteOfEveryFileIsChecked() throws IOException {
    push(1, 1, 2, 3);
    save("a", null);
    for (String name : List.of("shard-0000.rows", "manifest.json")) {
      Path file = root.resolve("a").resolve(name);
      byte[] sound = Files.readAllBytes(file);
      for (int at = 0; at < sound.length; at++) {
        byte[] flipped = sound.clone();
        flipped[at] ^= (byte) (1 << (at % 8));
        for (byte[] damaged : List.of(flipped, Arrays.copyOf(sound, at))) {
          Files.write(file, damaged);
          assertThatThrownBy(() -> restore("a"), "byte %d of %s", at, name)
              .isInstanceOfSatisfying(Refusal.class, fault -> assertThat(fault.isDamage()).isTrue())
              .hasMessageContaining(file.toString());
        }
      }
      Files.write(file, sound);
    }
    assertThat(restore("a").digest(1)).isEqualTo(store.digest(1));
  }

  /** Shards apply sections while the reader goes on, with too few buffers as well. */
  @ParameterizedTest
  @ValueSource(ints = {1, 3, 20})
  void aKeptSectionOutlastsTheReadsAfterIt(int bufferCount) {
    long[] keys = LongStream.range(0, 150_000).toArray();
    push(1, keys);
    push(2, Arrays.copyOf(keys, 70_000));
    save("a", null);

    RowStore restored = emptyStore();
    List<ByteBuffer> kept = new ArrayList<>();
    try (BlockBuffers few = new BlockBuffers(bufferCount)) {
      read("a", few, kept::add);
      assertThat(kept).hasSizeGreaterThan(3 * CheckpointLoader.BATCH_SECTIONS);
      kept.forEach(restored::load);
      kept.forEach(few::give);
    }
    assertThat(restored.digest(1)).isEqualTo(store.digest(1));
  }

  @Test
  void aSoundFileOfAnotherCheckpointIsRefused() throws IOException {
    push(1, 1);
    save("a", null);
    push(1, 1);
    save("b", null);
    Files.write(
        root.resolve("b/shard-0000.rows"), Files.readAllBytes(root.resolve("a/shard-0000.rows")));
    assertThatThrownBy(() -> restore("b")).hasMessageContaining("not the file that the manifest");
  }

  @Test
  void aLaterFormatAsksForANewerRelease() throws IOException {
    save("a", null);
    Files.delete(root.resolve("a/manifest.json"));
    Files.delete(root.resolve("a/manifest.json.crc32c"));
    JsonFiles.writeChecked(
        new LocalLocation(root.resolve("a")),
        "manifest.json",
        Map.of("versions", new Manifest.Versions(2, 1, 1)));
    assertThatThrownBy(() -> restore("a")).hasMessageContaining("needs a newer release");
  }

  @Test
  void aRestoreKeepsTheLastWriteOrMakesOneUpForAnOlderCheckpoint() throws IOException {
    for (String name : List.of("a", "b")) {
      push(1, 1);
      save(name, null);
      assertThat(lastWriteOf(restore(name))).isEqualTo(lastWriteOf(store)).isNotZero();
      Path manifest = root.resolve(name).resolve("manifest.json");
      String older = Files.readString(manifest).replaceAll(",\"last_write\":-?\\d+", "");
      Files.delete(manifest);
      Files.delete(manifest.resolveSibling("manifest.json.crc32c"));
      JsonFiles.writeChecked(
          new LocalLocation(root.resolve(name)), "manifest.json", JsonParser.parseString(older));
    }
    assertThat(lastWriteOf(restore("a")))
        .isEqualTo(lastWriteOf(restore("a")))
        .isNotIn(0L, lastWriteOf(restore("b")));
  }

  private static long lastWriteOf(RowStore rows) {
    return Requests.stats(rows, TABLE).lastWrite();
  }

  @Test
  void timeInACheckpointDoesNotAgeRows() {
    push(1, 1);
    nowMillis = 60_000;
    push(1, 2);
    save("a", null);
    nowMillis += Duration.ofDays(90).toMillis();
    RowStore restored = restore("a");

    restored.maintain(nowMillis + 39_000);
    assertThat(Requests.scan(restored, TABLE)).containsOnlyKeys(1L, 2L);
    restored.maintain(nowMillis + 41_000);
    assertThat(Requests.scan(restored, TABLE)).containsOnlyKeys(2L);
  }

  @Test
  void anIncrementThatWouldNeedForgottenDeletionsIsWhole() {
    long[] keys = LongStream.range(0, 20_000).toArray();
    push(1, keys);
    Manifest base = save("a", null);
    Requests.write(store, Requests.section(TABLE, Section.DELETE, Arrays.copyOf(keys, 19_000)));
    assertThat(save("b", base).shards().get(0).markOf(1).changesOnly()).isFalse();
    assertThat(restore("b").digest(1)).isEqualTo(store.digest(1));
  }

  @Test
  void retentionSparesRenamedOnesAndDoesNotCountDamagedOnes() throws IOException {
    List<Manifest> all = List.of("a", "b", "c", "d", "e").stream().map(n -> save(n, null)).toList();
    Files.move(root.resolve("a"), root.resolve("mine"));
    Files.writeString(Files.createDirectory(root.resolve("export")).resolve("manifest.json"), "{}");
    folder.prune(2, List.of(all.get(3).id()));
    assertThat(names()).containsExactly("mine", "c", "d", "e");
    assertThat(folder.list().unreadable()).isEmpty();
    assertThat(root.resolve("export/manifest.json")).exists();
  }

  @Test
  void aPassedOverCheckpointOutlivesTheClusterThatPassedOverIt() {
    long damaged = save("a", null).id();
    save("b", null);
    save("c", null);
    folder.prune(1, List.of(damaged));
    new CheckpointFolder(root).prune(1, List.of());
    assertThat(names()).containsExactly("a", "c");
  }

  @Test
  void aRenamedBaseIsStillFoundAndSpared() throws IOException {
    push(1, 1, 2);
    Manifest base = save("a", null);
    push(1, 2, 3);
    save("b", base);
    Files.move(root.resolve("a"), root.resolve("mine"));

    assertThat(restore("b").digest(1)).isEqualTo(store.digest(1));
    assertThatThrownBy(() -> folder.delete("mine")).hasMessageContaining("b builds on mine");
  }

  @Test
  void retentionSparesWhatAnUnreadableCheckpointMayNeed() throws IOException {
    push(1, 1);
    save("b", save("a", null));
    Path checksum = root.resolve("b/manifest.json.crc32c");
    String sound = Files.readString(checksum);
    Files.writeString(checksum, "0");
    for (String name : List.of("c", "d", "e")) {
      save(name, null);
      folder.prune(1, List.of());
    }
    assertThat(names()).containsExactly("a", "c", "e");

    Files.writeString(checksum, sound);
    assertThat(restore("b").digest(1)).isEqualTo(store.digest(1));
    folder.prune(1, List.of());
    assertThat(names()).containsExactly("e");
  }

  @Test
  void aManifestThatCannotBeReadJustNowIsNotPassedOver() throws IOException {
    save("a", null);
    save("b", null);
    Path manifest = root.resolve("b/manifest.json");
    Files.delete(manifest);
    assertThat(folder.list().latest(List.of()).name()).as("missing is damage").isEqualTo("a");

    Files.createDirectory(manifest);
    assertThatThrownBy(() -> folder.list().latest(List.of()))
        .isInstanceOfSatisfying(Refusal.class, fault -> assertThat(fault.isDamage()).isFalse())
        .hasMessageContaining(manifest.toString());
  }

  @Test
  void checkpointsOfNoTablesPushOutOnlyEachOther() {
    List.of("a", "b").forEach(name -> save(name, null));
    tables = List.of();
    List.of("c", "d", "e").forEach(name -> save(name, null));
    folder.prune(2, List.of());
    assertThat(names()).containsExactly("a", "b", "d", "e");

    tables = List.of(TABLE);
    List.of("f", "g").forEach(name -> save(name, null));
    folder.prune(2, List.of());
    assertThat(names()).containsExactly("f", "g");
  }

  @Test
  void theLastCheckpointOfATableStaysWithItsBaseUntilItIsDeleted() {
    TableDef other = Requests.table(2, TableSpec.sparse("other", 2));
    tables = List.of(TABLE, other);
    save("a", null);
    save("c", save("b", null));
    tables = List.of(TABLE);
    for (String name : List.of("d", "e", "f")) {
      save(name, null);
      folder.prune(1, List.of());
    }
    assertThat(names()).containsExactly("b", "c", "f");

    tables = List.of(TABLE, other);
    long damaged = save("g", null).id();
    folder.prune(1, List.of(damaged));
    assertThat(names()).as("a damaged one holds nothing").containsExactly("b", "c", "f", "g");

    save("h", null);
    folder.prune(1, List.of());
    assertThat(names()).containsExactly("g", "h");
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void onlyTheOwnerCanReadACheckpointUnlessAGroupSharesTheFolder() throws IOException {
    Files.setAttribute(root, "unix:mode", Integer.parseInt("755", 8));
    save("a", null);
    try (Stream<Path> files = Files.walk(root.resolve("a"))) {
      assertThat(files).hasSize(4).allSatisfy(file -> assertThat(modeOf(file)).endsWith("------"));
    }
    Files.setAttribute(root, "unix:mode", Integer.parseInt("2770", 8));
    save("b", null);
    String usual = modeOf(Files.createFile(root.resolve("under-the-umask")));
    assertThat(modeOf(root.resolve("b/shard-0000.rows"))).isEqualTo(usual.substring(0, 6) + "---");
  }

  private static String modeOf(Path file) throws IOException {
    return PosixFilePermissions.toString(Files.getPosixFilePermissions(file));
  }
}
