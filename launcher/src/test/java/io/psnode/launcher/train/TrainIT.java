package io.psnode.launcher.train;

import static io.psnode.launcher.train.Invocation.words;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import io.psnode.launcher.cli.Jar;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The packaged jar, as real processes. */
class TrainIT {
  private final List<Jar> processes = new ArrayList<>();

  @TempDir Path folder;

  @AfterEach
  void killAll() {
    processes.forEach(Jar::close);
  }

  @Test
  void twoServersTrainA9aWithRowsOnBoth() {
    Path train = Samples.real("a9a/a9a");
    String first = start("--role server --min-servers 2 --port 0 --json").address();
    start("--role server --min-servers 2 --port 0 --seeds %s", first);

    assertGoodOnA9a(
        start("train --json --seeds %s --train %s --test %s", first, train, train + ".t"));
    assertThat(status(first).getAsJsonArray("servers"))
        .hasSize(2)
        .allMatch(server -> server.getAsJsonObject().get("rows").getAsLong() > 10);
  }

  @Test
  void withoutAFolderTheModelIsSavedInANewOne() throws Exception {
    Path clicks = Samples.clicks(folder.resolve("clicks"), 500, 1);
    Path earlier = Files.createDirectories(folder.resolve("ps-node-models/model-1"));
    List<String> flags = new ArrayList<>(Jar.THRIFTY);
    flags.add("-Duser.dir=" + folder);
    try (Jar run =
        Jar.start(
            Jar.JAVA, flags, Map.of(), words("train --json --train %s --format criteo", clicks))) {
      String saved = run.json().get("saved_to").getAsString();
      assertThat(run.err()).doesNotContain("WARN", "\r");
      assertThat(Path.of(saved)).isEqualTo(earlier.resolveSibling("model-2"));
      assertThat(earlier).isEmptyDirectory();
      assertThat(Invocation.run("predict --load %s --input %s", saved, clicks).succeeded().out())
          .hasLineCount(500);
    }
  }

  /** The jar leaves out most of what Parquet's and the codecs' libraries bring. */
  @Test
  void theJarReadsParquetWithEveryCodec() {
    Path samples = Path.of("../trainer/src/test/resources/parquet/codecs");
    Jar run = start("train --json --no-save --epochs 1 --train %s", samples);
    assertThat(run.json().get("train_rows").getAsLong()).isEqualTo(18);
  }

  @Test
  void aFileLargerThanTheHeapIsStreamed() throws IOException {
    // Few distinct rows and large batches, so that little but the reading takes time.
    Path clicks = Samples.clicks(folder.resolve("clicks"), 100, 1);
    Files.writeString(clicks, Files.readString(clicks).repeat(5_000));
    assertThat(Files.size(clicks)).isGreaterThan(110 << 20);
    List<String> flags = new ArrayList<>(Jar.THRIFTY);
    flags.add("-Xmx110m");
    String[] args =
        words("train --json --train %s --format criteo --epochs 1 --batch 4096 --no-save", clicks);
    try (Jar run = Jar.start(Jar.JAVA, flags, Map.of(), args)) {
      assertThat(run.json().get("examples").getAsLong()).isEqualTo(500_000);
    }
  }

  @Test
  void rowsOfThirteenMegabytesTrainOrAreRefusedBeforeTheFirstStep() throws IOException {
    String features =
        IntStream.range(1_000_000, 2_360_000)
            .mapToObj(index -> " " + index + ":1")
            .collect(Collectors.joining());
    Path rows = Files.writeString(folder.resolve("long"), "1" + features + "\n0" + features + "\n");
    List<String> flags = new ArrayList<>(Jar.THRIFTY);
    flags.add("-Xmx512m");
    String line = "train --json --no-save --epochs 1 --train %s --model %s";
    try (Jar linear = Jar.start(Jar.JAVA, flags, Map.of(), words(line, rows, "lr"));
        Jar factors = Jar.start(Jar.JAVA, flags, Map.of(), words(line, rows, "fm"))) {
      assertThat(linear.json().get("examples").getAsLong()).isEqualTo(2);
      assertThat(factors.exitCode()).isEqualTo(2);
      assertThat(factors.err()).contains("-Xmx");
    }
  }

  /** One rank runs in this JVM, so that each kill falls at a known point of the job. */
  @Test
  void jobsOutliveAKilledServerAndAKilledTrainer() throws IOException {
    Path clicks = Samples.clicks(folder.resolve("clicks"), 4_000, 1);
    String node = "--role server --min-servers 3 --shards 6 --port 0 --json";
    String first = start(node).address();
    Jar second = start(node + " --seeds %s", first);
    Jar victim = start(node + " --seeds %s", first);
    Jar lone = start("--role server --port 0 --shards 2 --json");
    String seeds = String.join(",", victim.address(), second.address(), first);
    String job = "train --json --train %s --format criteo --batch 64 --workers 2 --seeds %s";
    String sync = job + " --mode sync --model fm --dim 4 --random-seed 3";

    Jar rank1 = start(sync + " --rank 1", clicks, seeds);
    Invocation.watched(once("epoch 1:", victim::kill), words(sync + " --rank 0", clicks, seeds))
        .succeeded();
    assertThat(rank1.exitCode()).as(rank1.err()).isZero();
    assertThat(victim.isAlive()).isFalse();
    Invocation.run(sync, clicks, lone.address()).succeeded();
    assertThat(status(first).get("digest")).isEqualTo(status(lone.address()).get("digest"));

    String other = job + " --mode sync --model-name other --epochs 4 --validation 0.1";
    Jar doomed = start(other + " --rank 1", clicks, lone.address());
    Invocation survivor =
        Invocation.watched(
            once("epoch 1:", doomed::kill), words(other + " --rank 0", clicks, lone.address()));
    assertThat(survivor.succeeded().err()).contains("rank 1 had been dropped", "epoch 4:");
  }

  private static Consumer<String> once(String text, Runnable action) {
    AtomicBoolean done = new AtomicBoolean();
    return line -> {
      if (line.contains(text) && !done.getAndSet(true)) {
        action.run();
      }
    };
  }

  private static void assertGoodOnA9a(Jar run) {
    assertThat(run.exitCode()).as(run.err()).isZero();
    assertThat(run.json().get("auc").getAsDouble()).isGreaterThanOrEqualTo(0.900);
    assertThat(run.json().get("logloss").getAsDouble()).isLessThanOrEqualTo(0.330);
  }

  private static JsonObject status(String seeds) {
    return Invocation.run("status --digest --json --seeds %s", seeds).json();
  }

  private Jar start(String line, Object... values) {
    Jar jar = Jar.start(words(line, values));
    processes.add(jar);
    return jar;
  }
}
