package io.psnode.shards.folder;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.catalog.Tables;
import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.Vote;
import io.psnode.shards.disk.LocalDisk;
import io.psnode.shards.log.CopyLog;
import io.psnode.shards.log.LogHost;
import io.psnode.shards.log.LogSettings;
import io.psnode.shards.log.WriteAheadLog;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.ReplicaHost;
import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.shards.shard.Caller;
import io.psnode.shards.shard.LoneShard;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.shards.shard.ShardResult;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.Policy;
import io.psnode.shards.store.Requests;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * A data folder of format 1, with a snapshot and a log of pushes under every optimizer, must replay
 * to the same bits for ever. To store one of a later format beside it, run {@link #main}.
 */
class StoredFolderTest implements ReplicaHost {
  private static final Path STORED = Path.of("src/test/resources/data-folder-v1");
  private static final long FINGERPRINT = -4155648515264840859L;
  private static final long CLIENT = 77;
  private static final int ROUNDS = 4;

  private static final List<Optimizer> OPTIMIZERS =
      List.of(
          Optimizer.sgd(0.1),
          Optimizer.sgd(0.1).momentum(0.9).weightDecay(0.01),
          Optimizer.adagrad(0.1),
          Optimizer.adagrad(0.1).clipNorm(1).clipValue(0.8),
          Optimizer.rowwiseAdagrad(0.1),
          Optimizer.rmsprop(0.1),
          Optimizer.adadelta(1),
          Optimizer.adam(0.1),
          Optimizer.adamw(0.1),
          Optimizer.sparseAdam(0.1),
          Optimizer.adamax(0.1),
          Optimizer.ftrl(0.1).with("l1", 0.01).with("l2", 0.1));

  private final ArrayDeque<Runnable> tasks = new ArrayDeque<>();
  private NodeStore store;
  private WriteAheadLog log;
  private NodeInfo node;
  private Shard shard;
  private long millis;

  @Test
  void itReplaysToTheSameBitsAndStillKnowsItsWrites(@TempDir Path copy) throws IOException {
    try (Stream<Path> files = Files.list(STORED)) {
      for (Path file : files.toList()) {
        Files.copy(file, copy.resolve(file.getFileName()));
      }
    }
    DataFolder.open(copy, 1, "ps-node").abandon();
    start(copy);
    while (shard.loading()) {
      advance();
    }

    assertThat(log.status().snapshotBytes()).isPositive();
    assertThat(shard.fingerprint()).isEqualTo(FINGERPRINT);
    assertThat(store.clusterId()).isEqualTo("stored");
    assertThat(store.clusterName()).isEqualTo("ps-node");
    ClusterState held = store.initial().held();
    assertThat(held.catalog().tables()).hasSameElementsAs(shard.rows().tables());
    assertThat(node.run().continues(held.nodes().get(0).run())).isTrue();

    shard.update(
        held.edit(
            draft -> {
              draft.nodes.set(0, node);
              draft.placements.replaceAll(placement -> placement.skippingEpochs(1));
            }),
        0);
    TableDef first = held.catalog().tables().get(0);
    assertThat(write(0, Requests.push(first, 1, 5))).isEqualTo(ShardResult.DONE);
    assertThat(shard.fingerprint()).as("after a repeat").isEqualTo(FINGERPRINT);
    shard.close();
    log.close();
  }

  /** Writes a folder at the given path, and prints its fingerprint. */
  public static void main(String[] path) throws IOException {
    DataFolder folder = DataFolder.open(Path.of(path[0]), 1, "ps-node");
    folder.start(Duration.ZERO, Runnable::run, () -> 0, shard -> {}, () -> {});
    folder.close();
    new StoredFolderTest().fill(Path.of(path[0]));
  }

  private void fill(Path folder) throws IOException {
    start(folder);
    ClusterState state = ClusterState.initial(List.of(node.id())).edit(this::declare);
    store.joined("stored", "ps-node", List.of());
    Ballot ballot = new Ballot(1, node.id(), node.run().number());
    store.save(new Vote(ballot, ballot, state));
    shard.update(state, 0);
    Random random = new Random(1);
    long sequence = 0;
    for (int round = 1; round <= ROUNDS; round++) {
      for (TableDef table : state.catalog().tables()) {
        long[] keys = LongStream.range(round, round + 3).toArray();
        float[] gradients = new float[keys.length * table.dim()];
        for (int i = 0; i < gradients.length; i++) {
          gradients[i] = (float) random.nextGaussian();
        }
        ByteBuffer push = Requests.section(table, Section.PUSH, keys, gradients);
        assertThat(write(sequence++, push.putLong(Section.STEP, round)))
            .isEqualTo(ShardResult.DONE);
      }
      if (round == 1) {
        log.copy(0).requestSnapshot();
      }
    }
    System.out.println(shard.fingerprint());
    shard.close();
    log.close();
  }

  private void declare(ClusterState.Draft draft) {
    draft.nodes.add(node);
    draft.placements.add(Placement.NOWHERE.startingEmptyOn(List.of(new Copy(node.id(), 1))));
    for (int i = 0; i < OPTIMIZERS.size(); i++) {
      TableSpec spec = TableSpec.sparse("t" + i, i % 2 == 0 ? 8 : 3).init(Initializer.normal(0, 1));
      Tables.declare(draft, TableDef.of(spec.optimizer(OPTIMIZERS.get(i))));
    }
  }

  private void start(Path folder) throws IOException {
    store = new NodeStore(new LocalDisk(folder), 0, 1);
    LogHost host =
        new LogHost(tasks::add, tasks::add, tasks::add, tasks::add, () -> 0, () -> 0, woken -> {});
    log =
        store.start(
            new LogSettings(1, store.nodeId(), 0, 0, 1 << 20), host, 0, tasks::add, () -> {});
    Policy policy = new Policy(1, 1, 1, 0, false, 0);
    node =
        new NodeInfo(
            store.nodeId(), store.run(), "h:1", "h", "", "", true, true, policy, false, "");
    CopyLog copy = log.copy(0);
    shard = new Shard(node, 0, new Arena(1 << 26), copy, this);
  }

  private ShardResult write(long sequence, ByteBuffer section) {
    Caller caller = new Caller(CLIENT, 0, 0, 0, 0, 0, 0);
    List<ShardResult> answers = new ArrayList<>();
    shard.handle(
        new LoneShard.Call(
            caller, ShardRequest.Kind.WRITE, sequence, 0, false, section, section, answers),
        0);
    while (answers.isEmpty()) {
      advance();
    }
    return answers.get(0);
  }

  private void advance() {
    while (!tasks.isEmpty()) {
      tasks.remove().run();
    }
    shard.logAdvanced(0);
  }

  @Override
  public void send(long to, ReplicaMessage message) {
    throw new AssertionError("a lone copy sent " + message);
  }

  @Override
  public long monotonicMillis() {
    return millis;
  }

  @Override
  public void wakeAfter(int shard, long delayMillis) {
    millis += delayMillis;
  }

  @Override
  public void report(CopyReport report) {
    throw new AssertionError("a lone copy reported " + report);
  }
}
