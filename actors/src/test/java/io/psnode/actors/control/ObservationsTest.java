package io.psnode.actors.control;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.NodeRun;
import io.psnode.shards.state.Policy;
import io.psnode.transport.Status;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** As node 1 of three sees it. */
class ObservationsTest {
  private static final long WALL_AHEAD_MILLIS = 1_000_000;

  private long nowMillis;
  private final Observations seen =
      new Observations(1, () -> nowMillis + WALL_AHEAD_MILLIS, () -> nowMillis);
  private ClusterState state =
      ClusterState.initial(List.of(1L, 2L, 3L))
          .edit(draft -> draft.nodes.addAll(List.of(node(1), node(2), node(3))));

  @Test
  void membersAndTheQuorumAreListedWhenTheyGoAndComeBackButNotAtTheStart() {
    reach(1L);
    reach(1L, 2L, 3L);
    reach(1L);
    reach(1L);
    reach(1L, 3L);
    assertThat(seen.snapshot().events())
        .containsExactly(
            event(300, "this node cannot reach server s:2", true),
            event(300, "this node cannot reach server s:3", true),
            event(300, "this node has no quorum any more, and serves no rows", true),
            event(500, "this node reaches server s:3 again", false),
            event(500, "this node has a quorum again", false));
  }

  @Test
  void aMemberThatStopsInOrderIsNoAlarm() {
    reach(1L, 2L, 3L);
    state = state.edit(draft -> draft.nodes.set(2, node(3).asLeaving()));
    reach(1L, 2L);
    assertThat(seen.snapshot().events()).isEmpty();
  }

  @Test
  void aFlappingLinkKeepsOnlyTheNewestEvents() {
    for (int flap = 0; flap < 100; flap++) {
      reach(1L, 2L, 3L);
      reach(1L, 2L);
    }
    assertThat(seen.snapshot().events())
        .hasSize(Observations.MAX_EVENTS)
        .endsWith(event(nowMillis, "this node cannot reach server s:3", true));
  }

  @Test
  void aPauseCountsFromBeforeTheNextUpdateAndForAWhileAfterIt() {
    reach(1L, 2L, 3L);
    assertThat(seen.justPaused()).isFalse();
    nowMillis += 18_000;
    assertThat(seen.snapshot().justPaused()).isTrue();
    reach(1L, 2L, 3L);
    assertThat(seen.snapshot().events())
        .map(Status.Event::text)
        .containsExactly("this node was paused for 18 s");

    QuorumWatch quorum = new QuorumWatch();
    quorum.update(state, Set.of(1L), seen.justPaused(), nowMillis);
    assertThat(quorum.doubt()).contains("has just been paused").doesNotContain("recover");
    for (int update = 0; update < 200; update++) {
      reach(1L);
    }
    quorum.update(state, Set.of(1L), seen.justPaused(), nowMillis);
    assertThat(quorum.doubt()).contains("may be the one that is cut off", "recover");
  }

  @Test
  void aMemberIsReplacedWhileAnotherIdAnswersOnItsAddress() {
    seen.answered(state, 2, "s:2");
    seen.answered(state, 9, "s:3");
    assertThat(seen.snapshot().replaced()).containsExactly(3L);
    reach(1L, 3L);
    assertThat(seen.snapshot().replaced()).isEmpty();
  }

  private void reach(Long... nodes) {
    nowMillis += 100;
    seen.awake();
    seen.update(state, new ClusterMembers(Set.of(nodes), Set.of()), nodes.length > 1);
  }

  private static Status.Event event(long millis, String text, boolean alarming) {
    return new Status.Event(millis + WALL_AHEAD_MILLIS, text, alarming);
  }

  private static NodeInfo node(long id) {
    Policy policy = new Policy(1, 2, 1, 0, false, 60_000);
    return new NodeInfo(id, NodeRun.ONLY, "s:" + id, "s", "", "", true, false, policy, false, "");
  }
}
