package io.psnode.shards.placement;

import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.Restart;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * What an operator's {@code recover} would do.
 *
 * @param gone the absent nodes, which the cluster would forget along with their copies
 * @param quorum whether the others are a quorum. If not, they cannot know what was decided last,
 *     and so no copy of theirs counts as up to date
 * @param rolledBack the shards that would go on from a copy that may lack acknowledged writes, or
 *     be lost if that copy turns out to be empty or unreadable
 * @param lost the shards of which no copy is left
 */
public record RecoveryPlan(
    List<NodeInfo> gone, boolean quorum, List<Integer> rolledBack, List<Integer> lost) {
  /** More epochs and ids than nodes that are gone can have used unknown to the others. */
  private static final int UNKNOWN_EPOCHS = 100_000;

  private static final int UNKNOWN_IDS = 1_000_000;

  public static RecoveryPlan of(ClusterState state, ClusterMembers members, boolean quorum) {
    List<NodeInfo> gone =
        state.nodes().stream().filter(node -> !members.healthy(node.id())).toList();
    RecoveryPlan bare = new RecoveryPlan(gone, quorum, List.of(), List.of());
    ClusterState after = state.edit(draft -> bare.apply(draft, 0));
    IntPredicate emptied =
        shard ->
            after.placements().get(shard).lostBelowId()
                != state.placements().get(shard).lostBelowId();
    IntPredicate stale =
        shard ->
            after.placements().get(shard).epoch() != state.placements().get(shard).epoch()
                && after.placements().get(shard).restarts().stream()
                    .anyMatch(restart -> restart.trust() == Restart.Trust.STALE);
    return new RecoveryPlan(gone, quorum, shards(after, stale), shards(after, emptied));
  }

  private static List<Integer> shards(ClusterState state, IntPredicate which) {
    return IntStream.range(0, state.placements().size()).filter(which).boxed().toList();
  }

  public boolean nothingToDo() {
    return quorum && gone.isEmpty() && rolledBack.isEmpty() && lost.isEmpty();
  }

  public void apply(ClusterState.Draft draft, long nowMillis) {
    List<Long> ids = gone.stream().map(NodeInfo::id).toList();
    String names = gone.stream().map(NodeInfo::describe).collect(Collectors.joining(", "));
    draft.record(
        nowMillis, true, "an operator ran recover" + (ids.isEmpty() ? "" : ", giving up " + names));
    if (!quorum) {
      draft.skipIds(UNKNOWN_IDS);
      draft.placements.replaceAll(placement -> placement.skippingEpochs(UNKNOWN_EPOCHS));
      Losses.fallBack(draft, shards(draft.build(), shard -> true), ids, nowMillis);
    }
    Losses.forget(draft, ids, nowMillis);
    List<Placement> placements = draft.placements;
    List<Integer> unreadable = shards(draft.build(), shard -> placements.get(shard).unreadable());
    for (int shard : unreadable) {
      List<Long> damaged = placements.get(shard).restarts().stream().map(Restart::node).toList();
      Losses.fallBack(draft, List.of(shard), damaged, nowMillis);
    }
  }
}
