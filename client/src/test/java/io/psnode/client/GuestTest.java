package io.psnode.client;

import static io.psnode.client.Samples.filled;
import static io.psnode.client.Samples.keys;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.sun.management.UnixOperatingSystemMXBean;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Connecting, closing, and living inside someone else's program. */
class GuestTest {
  private static final TableSpec SPEC = TableSpec.sparse("t", 1);
  private static final Executor OWN_THREAD = task -> new Thread(task).start();

  @AutoClose private final FakeCluster cluster = new FakeCluster(1, 4);
  private final FakeNode node = cluster.nodes.get(0);

  @Test
  void threeHundredClientsLeaveNoThreadOrSocketBehind() {
    cluster.connect().close();
    var system = (UnixOperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
    long descriptors = system.getOpenFileDescriptorCount();
    List<Thread> before = clientThreads();
    for (int i = 0; i < 300; i++) {
      try (PsClient ps = cluster.connect()) {
        ps.table(SPEC).pushAsync(keys(10), filled(10, 1));
        assertThat(clientThreads()).allMatch(Thread::isDaemon);
      }
    }
    await().until(() -> before.containsAll(clientThreads()) && node.sockets.isEmpty());
    assertThat(system.getOpenFileDescriptorCount()).isLessThan(descriptors + 20);
    try (PsClient ps = cluster.connect()) {
      assertThat(ps.table("t").pull(keys(10))).as("close waits for pushes").containsOnly(-300);
    }
  }

  private static List<Thread> clientThreads() {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> thread.getName().startsWith("psnode-client"))
        .toList();
  }

  @Test
  void manyThreadsShareOneConnection() {
    try (PsClient ps = cluster.connect()) {
      SparseTable table = ps.table(SPEC);
      Runnable work =
          () -> {
            for (int i = 0; i < 200; i++) {
              table.push(keys(20), filled(20, 1));
              table.pushAsync(keys(20), filled(20, 1)).join();
            }
          };
      IntStream.range(0, 8)
          .mapToObj(i -> CompletableFuture.runAsync(work, OWN_THREAD))
          .toList()
          .forEach(CompletableFuture::join);
      assertThat(table.pull(keys(20))).containsOnly(-3_200);
      assertThat(node.handshakes).hasValue(1);
    }
  }

  @Test
  void callbacksMayBlockOnTheClient() {
    try (PsClient ps = cluster.connect()) {
      SparseTable table = ps.table(SPEC);
      node.freeze();
      List<CompletableFuture<Float>> nested =
          IntStream.range(0, 8)
              .mapToObj(i -> table.pushAsync(new long[] {i}, filled(1, 1)).thenApply(done -> i))
              .map(key -> key.thenApply(i -> table.pullAsync(new long[] {i}).join()[0]))
              .map(row -> row.thenApply(value -> value + table.pull(new long[] {99})[0]))
              .toList();
      node.thaw();
      assertThat(nested.stream().map(CompletableFuture::join)).containsOnly(-1f);
    }
  }

  @Test
  void closingWaitsOutAnOutageForAnOpenPush() {
    PsClient ps = cluster.connect();
    SparseTable table = ps.table(SPEC);
    node.freeze();
    var push = table.pushAsync(keys(1), filled(1, 1));
    var closed = CompletableFuture.runAsync(ps::close, OWN_THREAD);
    // Longer than the time that pulls are given.
    await()
        .during(Duration.ofMillis(5_300))
        .atMost(Duration.ofMinutes(1))
        .until(() -> !closed.isDone());
    node.thaw();
    closed.join();
    push.join();
    try (PsClient next = cluster.connect()) {
      assertThat(next.table("t").pull(keys(1))).containsOnly(-1);
    }
  }

  @Test
  void closingTwiceIsHarmlessAndUseAfterCloseIsAClearError() {
    PsClient ps = cluster.connect();
    SparseTable table = ps.table(SPEC);
    node.freeze();
    var blocked = CompletableFuture.runAsync(() -> table.pull(keys(1)), OWN_THREAD);
    ps.close();
    ps.close();
    assertThatThrownBy(blocked::join).hasCauseInstanceOf(PsException.Closed.class);
    assertThatThrownBy(() -> table.pull(keys(1))).isInstanceOf(PsException.Closed.class);
    assertThatThrownBy(() -> table.pullAsync(keys(1))).isInstanceOf(PsException.Closed.class);
    assertThatThrownBy(ps::tables).hasMessage("the client is closed");
  }

  @Test
  void aClientMayStartBeforeItsServersAreUpOrReady() {
    node.freeze();
    cluster.waitingFor = "1 of 2 servers";
    var declared =
        CompletableFuture.supplyAsync(
            () -> {
              try (PsClient ps = cluster.connect()) {
                return ps.table(SPEC).pull(keys(1));
              }
            },
            OWN_THREAD);
    await().until(() -> !node.sockets.isEmpty());
    node.hangUp();
    node.thaw();
    try (PsClient hasty = cluster.connect(Duration.ofSeconds(3))) {
      assertThatThrownBy(() -> hasty.table(SPEC))
          .isInstanceOf(PsException.Timeout.class)
          .hasMessageContaining("the cluster to be ready: 1 of 2 servers");
    }
    assertThat(declared).isNotDone();
    cluster.waitingFor = "";
    assertThat(declared.join()).containsExactly(0);
  }

  @Test
  void aSilentSeedDelaysNothingAndIsNamedWhenItIsTheOnlyOne() {
    try (FakeNode silent = new FakeNode(cluster, 0, null)) {
      silent.freeze();
      try (PsClient ps = PsClient.connect(silent.address() + ", " + node.address())) {
        assertThat(ps.table(SPEC).dim()).isOne();
      }
      var hasty = ConnectOptions.defaults().timeout(Duration.ofMillis(300));
      assertThatThrownBy(() -> PsClient.connect(silent.address(), hasty))
          .isInstanceOf(PsException.Timeout.class)
          .hasMessageContaining("after 0.3 s waiting for an answer from " + silent.address());
    }
  }

  @Test
  void aWrongTokenOrItsFileIsRefusedAtOnce(@TempDir Path folder) throws IOException {
    node.token = "open sesame";
    Path file = folder.resolve("token");
    ConnectOptions options = ConnectOptions.defaults().tokenFile(file);
    assertThatThrownBy(() -> PsClient.connect(node.address(), options))
        .isInstanceOf(PsException.Invalid.class)
        .hasMessageContaining("cannot read the token file");
    Files.writeString(file, "guess");
    assertThatThrownBy(() -> PsClient.connect(node.address(), options))
        .isInstanceOf(PsException.Denied.class)
        .hasMessage("refused by " + node.address() + ": wrong token");
  }

  @Test
  void shippedTablesShareOneConnectionAndCarryNoToken(@TempDir Path folder) throws Exception {
    node.token = "open sesame";
    Path file = Files.writeString(folder.resolve("token"), "open sesame\r\n");
    var bytes = new ByteArrayOutputStream();
    try (PsClient ps = PsClient.connect(node.address(), ConnectOptions.defaults().tokenFile(file));
        var out = new ObjectOutputStream(bytes)) {
      out.writeObject(ps.table(SPEC));
      out.writeObject(ps.tensor(TableSpec.dense("d", 2)));
    }
    assertThat(bytes.toString(ISO_8859_1)).doesNotContain("sesame");
    for (int task = 1; task <= 3; task++) {
      try (var in = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray()))) {
        SparseTable table = (SparseTable) in.readObject();
        DenseTensor tensor = (DenseTensor) in.readObject();
        Batch.create().add(table, keys(1), filled(1, 1)).add(tensor, filled(2, 1)).run();
        assertThat(tensor.pull()).containsExactly(task, task);
      }
    }
    assertThat(node.handshakes).hasValue(2);
  }
}
