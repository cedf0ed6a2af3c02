package io.psnode.launcher.storage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.client.SaveOptions;
import io.psnode.client.SparseTable;
import io.psnode.launcher.cli.Jar;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.NoSuchFileException;
import java.util.Arrays;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** What every remote store must do. */
abstract class LocationContract {
  static final long[] KEYS = LongStream.range(0, 25_000).toArray();

  abstract Location location(String name);

  /** What a process needs to reach the store. */
  abstract Map<String, String> environment();

  static byte[] noise(int length) {
    byte[] bytes = new byte[length];
    new SplittableRandom(length).nextBytes(bytes);
    return bytes;
  }

  /** A shard's file of these has more than one part. */
  static float[] train(PsClient ps, int rows) {
    SparseTable table = ps.table(TableSpec.sparse("t", 64).optimizer(Optimizer.adagrad(0.1)));
    float[] gradients = new float[64 * rows];
    Arrays.fill(gradients, 1);
    table.push(Arrays.copyOf(KEYS, rows), gradients);
    return table.pull(KEYS);
  }

  @Test
  void filesAreCreatedOnceReadByRangeListedAndDeleted() throws IOException {
    Location folder = location("a b+é%20");
    Location file = folder.resolve("file");
    assertThat(folder.list()).isEmpty();
    assertThatThrownBy(file::size).isInstanceOf(NoSuchFileException.class);
    assertThatThrownBy(file::read).isInstanceOf(NoSuchFileException.class);
    folder.resolve("inner").createFolder();
    folder.resolve("inner").resolve("empty").create(new byte[0]);
    assertThat(folder.resolve("inner").resolve("empty").read()).isEmpty();

    byte[] content = noise(11 << 20);
    file.create(content);
    assertThatThrownBy(() -> file.create(new byte[1]))
        .isInstanceOf(FileAlreadyExistsException.class);
    assertThat(Arrays.mismatch(file.read(), content)).isNegative();
    try (Location.Input input = file.open()) {
      for (int at : new int[] {7 << 20, 3, 1_003, content.length - 10, content.length}) {
        ByteBuffer some = ByteBuffer.allocate(1_000);
        input.read(some, at);
        assertThat(some.flip())
            .isEqualTo(ByteBuffer.wrap(content, at, Math.min(1_000, content.length - at)));
      }
    }
    try (Location.Output unfinished = folder.resolve("unfinished").create()) {
      unfinished.write(ByteBuffer.wrap(content));
    }
    assertThat(folder.list()).containsExactlyInAnyOrder("file", "inner");
    assertThat(file.list()).isEmpty();

    file.delete();
    file.delete();
    folder.deleteFolder();
    assertThat(folder.resolve("inner").list()).isEmpty();
    assertThat(folder.list()).doesNotContain("file");
  }

  @Test
  void aModelGoesThroughCheckpointsAndAnExportWithTheJar() {
    String checkpoints = location("checkpoints").toString();
    String export = location("export").toString();
    ConnectOptions other = ConnectOptions.defaults().namespace("Exp 7/é");
    float[] rows;
    float[] otherRows;
    try (Jar first =
            Jar.start(environment(), "--port=0", "--json", "--shards=2", "-cp", checkpoints);
        PsClient ps = PsClient.connect(first.address())) {
      train(ps, KEYS.length);
      ps.checkpoints().save("base");
      float[] saved = train(ps, 100);
      assertThat(
              ps.checkpoints().save(SaveOptions.defaults().name("more").incremental(true)).base())
          .contains("base");
      train(ps, 200);
      ps.checkpoints().restore();
      assertThat(Arrays.mismatch(ps.table("t").pull(KEYS), saved)).isNegative();
      ps.checkpoints().delete("more");
      ps.checkpoints().save("more");

      rows = train(ps, 300);
      try (PsClient neighbour = PsClient.connect(first.address(), other)) {
        otherRows = train(neighbour, 50);
      }
      run(
          "export",
          "--table=t",
          "--output=" + export + "/",
          "--part-mib=4",
          "--seeds=" + first.address());
      first.signal("TERM");
      assertThat(first.exitCode()).as(first.err()).isZero();
    }
    try (Jar second =
            Jar.start(
                environment(),
                "--port=0",
                "--json",
                "--shards=3",
                "--checkpoint-dir=" + checkpoints);
        PsClient ps = PsClient.connect(second.address())) {
      assertThat(Arrays.mismatch(ps.table("t").pull(KEYS), rows)).isNegative();
      assertThat(ps.checkpoints().names()).containsExactly("base", "more", "auto-000003");
      try (PsClient neighbour = PsClient.connect(second.address(), other)) {
        assertThat(Arrays.mismatch(neighbour.table("t").pull(KEYS), otherRows)).isNegative();
      }
      run("import", "--table=copy", "--input=" + export, "--seeds=" + second.address());
      assertThat(Arrays.mismatch(ps.table("copy").pull(KEYS), rows)).isNegative();
    }
  }

  private void run(String... args) {
    try (Jar command = Jar.start(environment(), args)) {
      assertThat(command.exitCode()).as(command.err()).isZero();
    }
  }
}
