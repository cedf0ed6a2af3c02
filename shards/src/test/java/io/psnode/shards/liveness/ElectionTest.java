package io.psnode.shards.liveness;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.state.ClusterState;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

class ElectionTest {
  private static final ClusterState STATE = ClusterState.initial(List.of(1L, 2L, 3L));

  private final FailureDetector detector = new FailureDetector(1, 1_500, (node, message) -> {}, 0);
  private final Election election = new Election(1, detector, Ballot.NONE);

  private long chosenAfter(long term, long node) {
    election.observe(new ControlMessage.Prepare(new Ballot(term, node, 1)));
    return election.choose(STATE, STATE);
  }

  @Test
  void aNodesOwnLateBallotBringsItBackOnlyAtALaterTick() {
    detector.members(Set.of(1L, 2L, 3L), Set.of());
    election.candidates(List.of(1L, 2L, 3L));
    assertThat(chosenAfter(1, 1)).isEqualTo(1);
    assertThat(chosenAfter(1, 2)).isEqualTo(2);

    assertThat(chosenAfter(2, 1)).isZero();
    detector.tick(200);
    assertThat(election.choose(STATE, STATE)).isEqualTo(1);
  }
}
