package io.psnode.launcher.export;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.fail;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.api.internal.changes.PageRequest;
import io.psnode.client.Batch;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.rows.TableRef;
import io.psnode.testkit.TestCluster;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class TableSnapshotTest {
  private static final long[] KEYS = LongStream.range(0, 100).toArray();

  @Test
  void aJobThatIsQuickerThanTheNetworkIsReadBetweenTwoSteps() throws IOException {
    try (TestCluster cluster = TestCluster.builder().servers(1).shards(2).build().start();
        PsClient trainer = cluster.connect();
        PsClient reader = cluster.connect()) {
      SparseTable table =
          trainer.table(
              TableSpec.sparse("t", 1).init(Initializer.zeros()).optimizer(Optimizer.sgd(1)));
      float[] gradients = new float[KEYS.length];
      Arrays.fill(gradients, -1);
      Batch push = Batch.create().push(table, KEYS, gradients);
      GroupMember member = trainer.join(GroupSpec.sync("job").size(1), 0);
      member.endStep(push);
      AtomicBoolean done = new AtomicBoolean();
      CompletableFuture<Void> job =
          CompletableFuture.runAsync(
              () -> {
                while (!done.get()) {
                  member.endStep(push);
                }
              });
      try {
        for (int export = 0; export < 3; export++) {
          List<Float> weights = readShardByShard((TableRef) reader.table("t"));
          assertThat(weights).hasSize(KEYS.length).containsOnly(weights.get(0));
        }
      } finally {
        done.set(true);
        job.join();
      }
    }
  }

  private static List<Float> readShardByShard(TableRef table) throws IOException {
    List<Float> weights = new ArrayList<>();
    try (TableSnapshot snapshot =
        new TableSnapshot(
            table,
            (requests, deadline) -> {
              List<ChangePage> pages = new ArrayList<>();
              for (PageRequest request : requests) {
                LockSupport.parkNanos(20_000_000);
                pages.addAll(table.calls().readPages(table, List.of(request), deadline));
              }
              return pages;
            })) {
      snapshot.open(null, warning -> fail(warning));
      snapshot.readInto((key, values, from) -> weights.add(values[from]));
    }
    return weights;
  }
}
