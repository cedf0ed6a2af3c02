package io.psnode.launcher.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Initializer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.launcher.bench.Footprint;
import io.psnode.launcher.cli.Jar;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** What only real processes show: signals, file locks, a disk that fills, and resident memory. */
@EnabledOnOs(OS.LINUX)
class StorageIT {
  private static final TableSpec TABLE = TableSpec.sparse("t", 64);
  private static final long[] KEYS = LongStream.range(0, 100).toArray();

  @TempDir Path folder;

  private String[] flags() {
    return new String[] {"--port=0", "--json", "--shards=2", "--checkpoint-dir=" + folder};
  }

  private static void push(SparseTable table, long first, int count) {
    float[] gradients = new float[count * table.dim()];
    Arrays.fill(gradients, 1);
    table.push(LongStream.range(first, first + count).toArray(), gradients);
  }

  @Test
  void sigtermSavesAndTheWaitingClusterTakesOverTheFolder() {
    try (Jar first = Jar.start(flags());
        PsClient ps = PsClient.connect(first.address())) {
      push(ps.table(TABLE), 0, KEYS.length);
      float[] rows = ps.table(TABLE).pull(KEYS);
      try (Jar second = Jar.start(flags())) {
        second.awaitLog("another running cluster owns");
        first.signal("TERM");
        assertThat(first.exitCode()).as(first.err()).isZero();
        try (PsClient later = PsClient.connect(second.address())) {
          assertThat(later.table("t").pull(KEYS)).isEqualTo(rows);
        }
      }
    }
  }

  /** A limit on the size of files fails a write in mid-file, as a full disk does. */
  @Test
  void aDiskThatFillsFailsTheSaveAndKeepsTheEarlierOne() {
    List<String> limited =
        new ArrayList<>(List.of("-c", "ulimit -f 2000; exec \"$@\"", "sh", Jar.JAVA.toString()));
    limited.addAll(Jar.THRIFTY);
    try (Jar server = Jar.start(Path.of("/bin/sh"), limited, Map.of(), flags());
        PsClient ps = PsClient.connect(server.address())) {
      SparseTable table = ps.table(TABLE);
      push(table, 0, KEYS.length);
      float[] rows = table.pull(KEYS);
      ps.checkpoints().save("small");
      push(table, 0, 30_000);

      assertThatThrownBy(() -> ps.checkpoints().save())
          .hasMessageContaining(server.address())
          .hasMessageContaining("cannot write " + folder);
      assertThat(folder.toFile().list()).containsExactlyInAnyOrder(".owners", "small");
      push(table, 0, 30_000);

      server.signal("TERM");
      assertThat(server.exitCode()).as("a stop that could not save").isEqualTo(1);
      assertThat(server.err()).contains("without handing over or saving");
      try (Jar next = Jar.start(flags());
          PsClient later = PsClient.connect(next.address())) {
        assertThat(later.table("t").pull(KEYS)).isEqualTo(rows);
      }
    }
  }

  @Test
  void aDenseTensorIsExportedAndImportedThroughASmallerHeap() {
    try (Jar server = Jar.start("--port=0", "--json", "--memory=256m");
        PsClient ps = PsClient.connect(server.address())) {
      ps.tensor(TableSpec.dense("layer", 5_000, 5_000).init(Initializer.constant(2)));
      for (String command : List.of("export --output=", "import --input=")) {
        String[] words = command.split(" ", 2);
        String[] line = {
          words[0], words[1] + folder, "--table=layer", "--seeds=" + server.address()
        };
        try (Jar tool = Jar.start(Jar.JAVA, List.of("-Xmx64m"), Map.of(), line)) {
          assertThat(tool.exitCode()).as(tool.err()).isZero();
        }
      }
      assertThat(folder.resolve("part-00000.safetensors").toFile().length())
          .isGreaterThan(100_000_000);
    }
  }

  @Test
  void aFloodStaysWithinTheBudgetAndItsOverhead() throws Exception {
    int budgetMib = 64;
    int heapMib = 128;
    int overheadMib = budgetMib / 16 + 2 * heapMib + 256;
    ExecutorService threads = Executors.newCachedThreadPool();
    List<String> jvm = List.of("-Xmx" + heapMib + "m");
    try (Jar server =
            Jar.start(
                Jar.JAVA, jvm, Map.of(), "--port=0", "--json", "--memory=" + budgetMib + "m");
        PsClient ps = PsClient.connect(server.address())) {
      SparseTable table = ps.table(TABLE);
      push(table, 0, KEYS.length);
      String address = server.address();
      List<Callable<Integer>> clients =
          IntStream.rangeClosed(1, 48)
              .<Callable<Integer>>mapToObj(client -> () -> flood(address, client))
              .toList();
      int refusals = 0;
      for (Future<Integer> client : threads.invokeAll(clients, 3, TimeUnit.MINUTES)) {
        refusals += client.get();
      }

      assertThat(refusals).isGreaterThan(150);
      assertThat((int) Footprint.of(server.pid()).peakResidentMib())
          .isBetween(budgetMib, budgetMib + overheadMib);
      float before = table.pull(KEYS)[0];
      push(table, 0, KEYS.length);
      assertThat(table.pull(KEYS)[0]).isLessThan(before);
    } finally {
      threads.shutdownNow();
    }
  }

  /** Sends four pushes of 8 MB of new rows, and returns how many were refused. */
  private static int flood(String address, long client) {
    int refusals = 0;
    try (PsClient ps = PsClient.connect(address)) {
      for (int call = 0; call < 4; call++) {
        try {
          push(ps.table("t"), (client << 32) + call * 30_000L, 30_000);
        } catch (PsException.Full full) {
          refusals++;
        }
      }
    }
    return refusals;
  }
}
