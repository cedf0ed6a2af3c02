package io.psnode.actors.status;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.transport.ServingCalls;
import io.psnode.transport.Status;
import java.util.List;
import org.junit.jupiter.api.Test;

class ReplicaRosterTest {
  private static final long SECOND = 1_000_000_000;

  private final ReplicaRoster one = new ReplicaRoster();
  private final ReplicaRoster other = new ReplicaRoster();

  private static ServingCalls.Report report(long run, long sequence, String name, boolean stopped) {
    var replica =
        new Status.Replica("r:1", name, "default", null, "int8", "ready", sequence, 1, 1, 1, 9, "");
    return new ServingCalls.Report(run, sequence, replica, stopped);
  }

  private List<String> shownAt(long seconds) {
    return ReplicaRoster.merge(List.of(one.heard(seconds * SECOND), other.heard(seconds * SECOND)))
        .stream()
        .map(replica -> replica.name() + " " + replica.state() + " " + replica.lagMillis())
        .toList();
  }

  @Test
  void aReplicaThatFallsSilentIsMissedUntilItIsBackOrForgotten() {
    one.hear(report(1, 1, "a", false), 0);
    other.hear(report(1, 2, "a", false), SECOND);
    assertThat(shownAt(2)).containsExactly("a ready 2");
    assertThat(shownAt(11)).containsExactly("a silent 10002");
    assertThat(shownAt(200)).isEmpty();

    one.hear(report(2, 1, "a", false), 11 * SECOND);
    assertThat(shownAt(12)).containsExactly("a ready 1");
  }

  @Test
  void oneThatStopsInOrderIsNotMissedEvenIfAReportComesLate() {
    one.hear(report(1, 2, "a", true), 0);
    one.hear(report(1, 3, "a", false), 0);
    other.hear(report(1, 3, "a", false), 0);

    assertThat(shownAt(1)).isEmpty();
  }

  @Test
  void reportsAreBoundedInSizeAndNumber() {
    for (int run = 0; run < 1_000; run++) {
      one.hear(report(run, 1, "r" + run, false), 0);
    }

    assertThat(shownAt(0)).hasSize(ReplicaRoster.MAX_REPLICAS);
    assertThatThrownBy(() -> one.hear(report(1, 1, "x".repeat(5_000), false), 0))
        .hasMessageContaining("bytes");
  }
}
