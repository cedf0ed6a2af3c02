package io.psnode.testkit;

import static org.awaitility.Awaitility.await;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.Rows;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.awaitility.core.ConditionFactory;

/** Small models, and ways to look at them, for the tests of checkpoints and memory. */
final class Models {
  private Models() {}

  static ConditionFactory patiently() {
    return await().pollInterval(Duration.ofMillis(20)).atMost(Duration.ofMinutes(2));
  }

  static long[] range(long from, long to) {
    return LongStream.range(from, to).toArray();
  }

  static float[] filled(int size, float value) {
    float[] values = new float[size];
    Arrays.fill(values, value);
    return values;
  }

  static float[] noise(int size, long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    float[] values = new float[size];
    for (int i = 0; i < size; i++) {
      values[i] = random.nextFloat() - 0.5f;
    }
    return values;
  }

  /** A table in which each value is minus the sum of its gradients. */
  static TableSpec counter(String name) {
    return TableSpec.sparse(name, 1).optimizer(Optimizer.sgd(1)).init(Initializer.zeros());
  }

  static void push(SparseTable table, long[] keys, long seed) {
    table.push(keys, noise(keys.length * table.dim(), seed));
  }

  /** Takes one step on a table and a tensor, which both have optimizer state. */
  static void train(PsClient ps, int rows, long seed) {
    TableSpec users = TableSpec.sparse("users", 8).optimizer(Optimizer.adam(0.1));
    push(ps.table(users), range(-rows / 2, rows / 2), seed);
    ps.tensor(TableSpec.dense("layer", 70, 100).optimizer(Optimizer.adagrad(0.1)))
        .push(noise(7_000, seed));
  }

  static Map<Long, Float> firstColumn(SparseTable table) {
    Map<Long, Float> rows = new HashMap<>();
    for (Rows page : table.scan()) {
      for (int i = 0; i < page.keys().length; i++) {
        rows.put(page.keys()[i], page.values()[i * table.dim()]);
      }
    }
    return rows;
  }

  static Status status(PsClient ps) {
    return Client.of(ps).call(Calls.STATUS, new Calls.StatusRequest(false), Status.class);
  }

  static Status.Table stats(PsClient ps, String name) {
    return status(ps).tables().stream().filter(t -> t.name().equals(name)).findAny().orElseThrow();
  }

  static String digest(PsClient ps) {
    return patiently()
        .until(
            () ->
                Client.of(ps)
                    .call(Calls.STATUS, new Calls.StatusRequest(true), Status.class)
                    .digest(),
            digest -> digest != null);
  }

  static List<String> events(PsClient ps) {
    return status(ps).events().stream().map(Status.Event::text).toList();
  }

  static List<String> filesIn(Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files.map(file -> file.getFileName().toString()).sorted().toList();
    }
  }

  static void flipLastByte(Path file) throws IOException {
    byte[] bytes = Files.readAllBytes(file);
    bytes[bytes.length - 1] ^= 1;
    Files.write(file, bytes);
  }
}
