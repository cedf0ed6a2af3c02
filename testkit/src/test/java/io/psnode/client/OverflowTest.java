package io.psnode.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.testkit.TestCluster;
import java.util.List;
import java.util.Map;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class OverflowTest {
  private static final long[] KEYS = {-7, 2, 3, Long.MAX_VALUE};
  private static final float[] GRADIENTS = {1e30f, 1, 1, -1e30f};

  @RegisterExtension static TestCluster cluster = TestCluster.builder().build();

  private static SparseTable adagrad(PsClient ps, String name) {
    return ps.table(
        TableSpec.sparse(name, 1).optimizer(Optimizer.adagrad(1)).init(Initializer.zeros()));
  }

  private static void assertNamesTheLargeOnes(SparseTable table, ThrowingCallable push) {
    assertThatThrownBy(push)
        .hasMessageContainingAll("2 of its rows", "[-7, " + Long.MAX_VALUE + "]")
        .isInstanceOfSatisfying(
            PsException.Overflow.class,
            overflow -> {
              assertThat(overflow.keys())
                  .isEqualTo(Map.of(table.name(), List.of(KEYS[0], KEYS[3])));
              assertThat(overflow.outcome()).isEqualTo(Outcome.PARTLY_APPLIED);
            });
    assertThat(table.pull(KEYS)).containsExactly(0, -1, -1, 0);
  }

  @Test
  void aPushNamesTheRowsThatItLeftAndUpdatesTheOthers() {
    try (PsClient ps = cluster.connect()) {
      SparseTable blocking = adagrad(ps, "blocking");
      assertNamesTheLargeOnes(blocking, () -> blocking.push(KEYS, GRADIENTS));
      SparseTable async = adagrad(ps, "async");
      assertThatThrownBy(() -> async.pushAsync(KEYS, GRADIENTS).join())
          .hasCauseInstanceOf(PsException.Overflow.class);
    }
  }

  @Test
  void aStepThatOverflowsHasEndedAllTheSame() {
    try (PsClient ps = cluster.connect()) {
      for (GroupSpec spec : List.of(GroupSpec.sync("sync").size(1), GroupSpec.async("loose"))) {
        SparseTable table = adagrad(ps, "of-" + spec.name());
        try (GroupMember member = ps.join(spec, 0)) {
          assertNamesTheLargeOnes(
              table, () -> member.endStep(Batch.create().push(table, KEYS, GRADIENTS)));
          member.endStep(Batch.create().push(table, new long[] {-7}, new float[] {1}));

          assertThat(member.step()).isEqualTo(2);
          assertThat(table.pull(KEYS)[0]).isEqualTo(-1);
        }
      }
    }
  }
}
