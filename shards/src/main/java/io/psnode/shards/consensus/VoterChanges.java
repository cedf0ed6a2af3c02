package io.psnode.shards.consensus;

import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.util.ArrayList;
import java.util.List;

/**
 * Chooses the voters. Any change is safe, since the old and the new set must both hold it; these
 * rules only keep a quorum within reach. An absent node keeps its vote for as long as the cluster
 * expects it back, so that any quorum of the same nodes can restart the cluster.
 */
final class VoterChanges {
  private static final int MAX_VOTERS = 7;

  private VoterChanges() {}

  static void apply(ClusterState.Draft draft, ClusterMembers members) {
    List<Long> staying =
        draft.nodes.stream()
            .filter(node -> node.available() && members.healthy(node.id()))
            .map(NodeInfo::id)
            .toList();
    if (staying.isEmpty()) {
      return;
    }
    List<Long> voters = new ArrayList<>(draft.voters);
    voters.removeIf(voter -> isNotComingBack(draft, members, voter));
    for (long node : staying) {
      if (!voters.contains(node)) {
        if (voters.size() == MAX_VOTERS) {
          voters.stream().filter(members::gone).findFirst().ifPresent(voters::remove);
        }
        if (voters.size() < MAX_VOTERS) {
          voters.add(node);
        }
      }
    }
    // A node that stops in good order must leave a quorum behind, with the tie-break if need be.
    chooseTieBreaker(voters, staying);
    boolean anyLeaving =
        draft.nodes.stream().anyMatch(node -> node.leaving() && members.healthy(node.id()));
    for (long voter : List.copyOf(voters)) {
      if (anyLeaving && !staying.contains(voter) && !ClusterState.isQuorum(voters, staying)) {
        voters.remove(Long.valueOf(voter));
        chooseTieBreaker(voters, staying);
      }
    }
    if (ClusterState.isQuorum(voters, members.healthy())) {
      draft.voters.clear();
      draft.voters.addAll(voters);
    }
  }

  /** For an operator's recovery: the members that are here are all the voters. */
  static void replaceAll(ClusterState.Draft draft, ClusterMembers members) {
    draft.voters.clear();
    members.healthy().stream().sorted().limit(MAX_VOTERS).forEach(draft.voters::add);
    draft.formerVoters = List.of();
  }

  private static boolean isNotComingBack(
      ClusterState.Draft draft, ClusterMembers members, long voter) {
    NodeInfo node = draft.node(voter);
    return node == null ? members.gone(voter) : node.leaving() && !node.durable();
  }

  private static void chooseTieBreaker(List<Long> voters, List<Long> staying) {
    if (voters.size() % 2 == 0) {
      voters.stream()
          .filter(staying::contains)
          .findFirst()
          .ifPresent(
              voter -> {
                voters.remove(voter);
                voters.add(0, voter);
              });
    }
  }
}
