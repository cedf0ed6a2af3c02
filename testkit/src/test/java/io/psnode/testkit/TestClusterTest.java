package io.psnode.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.Missing;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.util.Arrays;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class TestClusterTest {
  private static final long[] KEYS = LongStream.range(0, 64).toArray();

  @RegisterExtension
  static final TestCluster CLUSTER = TestCluster.builder().servers(2).schedulers(1).build();

  @Test
  void theRowsOutliveACutACrashAndAStop() {
    try (PsClient ps = CLUSTER.connect()) {
      SparseTable table = ps.table(TableSpec.sparse("t", 1));
      table.add(KEYS, new float[KEYS.length]);
      float[] before = table.pull(KEYS, Missing.ZEROS);
      assertThat(before).doesNotContain(0f);
      TestNode first = CLUSTER.nodes().get(0);
      TestNode second = CLUSTER.nodes().get(1);
      assertThat(CLUSTER.coordinator()).isSameAs(first);

      CLUSTER.cut(second);
      LooseNodes.eventually(() -> assertThat(second.run().ready()).isFalse());
      CLUSTER.awaitSettled();
      assertThat(second.isRunning()).isTrue();
      CLUSTER.heal();
      CLUSTER.restart(second);
      CLUSTER.awaitSettled();

      CLUSTER.crash(first);
      assertThat(first.isRunning()).isFalse();
      TestNode third = CLUSTER.addServer();
      CLUSTER.awaitSettled();
      assertThat(CLUSTER.coordinator().isServer()).isFalse();

      CLUSTER.stop(second);
      assertThat(CLUSTER.nodes()).filteredOn(TestNode::isServer).containsExactly(third);
      assertThat(table.pull(KEYS, Missing.ZEROS)).containsExactly(before);
    }
  }

  @Test
  void aCrashThatTookTheQuorumIsRecoveredFromOnceTheNodeIsRestarted() {
    try (TestCluster two = TestCluster.builder().servers(2).build().start();
        PsClient ps = two.connect()) {
      float[] ones = new float[KEYS.length];
      Arrays.fill(ones, 1);
      SparseTable table = ps.table(TableSpec.sparse("t", 1));
      table.assign(KEYS, ones);

      two.restart(two.nodes().get(0)); // It broke ties.
      two.awaitSettled();

      assertThatThrownBy(() -> table.assign(KEYS, ones)).isInstanceOf(PsException.RolledBack.class);
      assertThat(ps.table("t").pull(KEYS)).containsExactly(ones);
    }
  }

  @Test
  void aClusterThatWasNotStartedSaysSo() {
    assertThatThrownBy(() -> TestCluster.builder().build().connect())
        .hasMessageContaining("@RegisterExtension");
  }
}
