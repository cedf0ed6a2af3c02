package io.psnode.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Nodes end while calls of every kind are under way. Any error in the log fails these tests. */
class OrderlyStopTest {
  private static final long[] KEYS = LongStream.range(0, 100).toArray();

  @TempDir Path folder;

  @Test
  void serversThatAreStoppedLogNoError() {
    // Nothing crashes here, and quick detection could remove a node that is only starved.
    var builder = TestCluster.builder().servers(3).briskFailureDetection(false);
    try (TestCluster cluster = builder.checkpointDir(folder).build()) {
      cluster.start();
      underLoad(
          cluster,
          () -> {
            cluster.stop(cluster.coordinator());
            cluster.stop(cluster.nodes().toArray(TestNode[]::new));
          });
    }
  }

  /** This is how a command ends the server that it has embedded. */
  @Test
  void aServerThatIsClosedLogsNoError() {
    for (int round = 0; round < 3; round++) {
      Path own = folder.resolve("round-" + round);
      try (TestCluster cluster = TestCluster.builder().checkpointDir(own).build().start()) {
        underLoad(cluster, cluster::close);
      }
    }
  }

  private static void underLoad(TestCluster cluster, Runnable end) {
    List<CompletableFuture<Void>> callers;
    try (PsClient ps = cluster.connect()) {
      SparseTable table = ps.table(TableSpec.sparse("t", 1));
      callers =
          List.of(
              repeat(() -> table.push(KEYS, new float[KEYS.length])),
              repeat(
                  () ->
                      Client.of(ps)
                          .call(Calls.STATUS, new Calls.StatusRequest(true), Status.class)),
              repeat(() -> ps.join(GroupSpec.async("g")).close()),
              repeat(() -> ps.checkpoints().save()));
      end.run();
      assertThat(cluster.nodes()).isEmpty();
    }
    callers.forEach(CompletableFuture::join);
  }

  /** Repeats a call until its client is closed. Returns once it has succeeded. */
  private static CompletableFuture<Void> repeat(Runnable call) {
    AtomicInteger successes = new AtomicInteger();
    Runnable loop =
        () -> {
          while (true) {
            try {
              call.run();
              successes.incrementAndGet();
            } catch (PsException.Closed closed) {
              return;
            } catch (PsException refusedWhileStopping) {
              // Calls may fail while servers end. Only the log matters here.
            }
          }
        };
    CompletableFuture<Void> ended =
        CompletableFuture.runAsync(loop, task -> new Thread(task).start());
    await().atMost(Duration.ofMinutes(2)).until(() -> successes.get() > 0);
    return ended;
  }
}
