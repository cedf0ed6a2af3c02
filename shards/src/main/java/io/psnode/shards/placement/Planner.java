package io.psnode.shards.placement;

import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.Policy;
import io.psnode.shards.state.Ranges;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Turns changes of membership and primaries' reports into new placements: registers nodes, fails
 * over from lost ones, and runs the {@link Balancer}.
 */
public final class Planner {
  /** Set once copies are missing, so that the end of their repair is announced once. */
  private static final String UNSETTLED = "unsettled";

  private final PlacementBackoff backoff = new PlacementBackoff();

  public ClusterState register(ClusterState state, NodeInfo node, long nowMillis) {
    NodeInfo known = state.node(node.id());
    if (known != null && (known.leaving() || !node.leaving())) {
      return state;
    }
    return state.edit(
        draft -> {
          if (known == null) {
            draft.nodes.add(node);
          } else {
            draft.nodes.set(draft.nodes.indexOf(known), node);
          }
          draft.record(
              nowMillis, false, node.describe() + (node.leaving() ? " is leaving" : " joined"));
        });
  }

  /**
   * Adds a learner to the in-sync set, or drops a copy. Only reports of the current epoch count, as
   * a deposed primary knows nothing of newer writes.
   */
  public ClusterState applyReport(ClusterState state, CopyReport report, long nowMillis) {
    Placement placement = state.placements().get(report.shard());
    Copy copy = report.copy();
    if (placement.epoch() != report.epoch() || !placement.copies().contains(copy)) {
      return state;
    }
    if (report.trouble().isEmpty()) {
      if (!placement.learners().contains(copy)) {
        return state;
      }
      backoff.reset(report.shard(), copy.node());
      return state.edit(
          draft -> draft.placements.set(report.shard(), placement.withCaughtUp(copy)));
    }
    boolean firstOfItsKind = backoff.recordFailure(report.shard(), copy.node(), nowMillis);
    NodeInfo node = state.node(copy.node());
    return state.edit(
        draft -> {
          draft.placements.set(report.shard(), placement.without(copy));
          if (firstOfItsKind && node != null) {
            draft.record(
                nowMillis,
                true,
                "dropped the copy of shard "
                    + report.shard()
                    + " on "
                    + node.address()
                    + ", and will drop others like it: "
                    + report.trouble());
          }
        });
  }

  /**
   * Drops a copy that has reported itself damaged. The last in-sync copy is kept instead, under a
   * new epoch that makes its learners start over: it holds every acknowledged write, and there is
   * no other copy to differ from.
   */
  public ClusterState replaceDamaged(
      ClusterState state, CopyReport report, ClusterMembers members, long nowMillis) {
    Placement placement = state.placements().get(report.shard());
    Copy copy = report.copy();
    if (placement.epoch() != report.epoch() || !placement.copies().contains(copy)) {
      return state;
    }
    if (placement.inSync().equals(List.of(copy))) {
      // Back off, in case building a copy is what triggers the bug.
      placement
          .learners()
          .forEach(learner -> backoff.recordFailure(report.shard(), learner.node(), nowMillis));
      return state.edit(
          draft -> {
            draft.placements.set(report.shard(), placement.restarted());
            draft.record(
                nowMillis,
                true,
                "the last copy of shard "
                    + report.shard()
                    + " goes on, though "
                    + report.trouble());
          });
    }
    Copy sound =
        placement.inSync().stream()
            .filter(other -> !other.equals(copy) && members.healthy(other.node()))
            .findFirst()
            .orElse(null);
    if (sound == null) {
      return state; // No other copy is healthy, so keep this one: it may soon be the last.
    }
    Placement led = placement.ledBy(copy.node()) ? placement.promoting(sound) : placement;
    return applyReport(
        state.edit(draft -> draft.placements.set(report.shard(), led)),
        new CopyReport(report.shard(), led.epoch(), copy, report.trouble()),
        nowMillis);
  }

  public ClusterState plan(ClusterState state, ClusterMembers members, long nowMillis) {
    return state.edit(
        draft -> {
          for (NodeInfo node : state.nodes()) {
            if (!members.healthy(node.id())) {
              failOver(draft, node, members, nowMillis);
            }
          }
          List<NodeInfo> usable =
              draft.nodes.stream()
                  .filter(node -> node.server() && !node.leaving() && members.healthy(node.id()))
                  .toList();
          Policy policy = Policy.of(draft.nodes);
          // A member that has not introduced itself may be the one that asks for more servers.
          boolean allKnown = draft.nodes.size() == members.present().size();
          if (draft.placements.isEmpty()
              && allKnown
              && usable.size() >= Math.max(1, policy.minServers())) {
            start(draft, policy, usable, nowMillis);
          }
          new Balancer(draft, usable, members, policy.copies(), backoff, nowMillis).run();
          announceIfSettled(draft, usable.size(), members, nowMillis);
        });
  }

  private static void start(
      ClusterState.Draft draft, Policy policy, List<NodeInfo> usable, long nowMillis) {
    for (int shard = 0; shard < policy.shards(); shard++) {
      draft.placements.add(Placement.NOWHERE);
    }
    draft.ready = !policy.checkpoints();
    draft.record(
        nowMillis,
        false,
        "placed "
            + policy.shards()
            + " shards on "
            + count(usable.size(), "server", "servers")
            + ", "
            + count(Math.min(policy.copies(), usable.size()), "copy", "copies")
            + " of each");
  }

  private static void failOver(
      ClusterState.Draft draft, NodeInfo node, ClusterMembers members, long nowMillis) {
    boolean gone = members.gone(node.id());
    Map<String, List<Integer>> outcomes = new TreeMap<>();
    for (int shard = 0; shard < draft.placements.size(); shard++) {
      Placement placement = draft.placements.get(shard);
      Copy copy = placement.copyOn(node.id());
      if (copy == null) {
        continue;
      }
      Copy successor =
          placement.ledBy(node.id()) ? successor(draft, placement, members) : placement.primary();
      String outcome;
      if (successor != null && (gone || members.healthy(successor.node()))) {
        boolean promoted = placement.ledBy(node.id());
        draft.placements.set(
            shard, (promoted ? placement.promoting(successor) : placement).without(copy));
        outcome = promoted ? "promoted the backups of shards " : "dropped its copies of shards ";
      } else if (gone) {
        int lostBelowId = draft.takeId();
        draft.placements.set(
            shard, new Placement(placement.epoch() + 1, List.of(), List.of(), 0, lostBelowId));
        outcome = "no copy is left of shards ";
      } else {
        continue; // The node is only unreachable, and no healthy copy can take over, so wait.
      }
      outcomes.computeIfAbsent(outcome, key -> new ArrayList<>()).add(shard);
    }
    if (gone) {
      draft.nodes.remove(node);
    }
    if (gone || !outcomes.isEmpty()) {
      boolean orderly = gone && node.leaving() && outcomes.isEmpty();
      StringBuilder text = new StringBuilder(node.describe());
      text.append(orderly ? " left" : gone ? " was lost and removed" : " is unreachable");
      outcomes.forEach(
          (outcome, shards) -> text.append("; ").append(outcome).append(Ranges.of(shards)));
      draft.record(nowMillis, !orderly, text.toString());
    }
  }

  /** The backup to promote: a healthy one if there is any, on the node that leads the fewest. */
  private static @Nullable Copy successor(
      ClusterState.Draft draft, Placement placement, ClusterMembers members) {
    return placement.backups().stream()
        .filter(backup -> !members.gone(backup.node()))
        .min(
            Comparator.comparing((Copy backup) -> !members.healthy(backup.node()))
                .thenComparingLong(
                    backup ->
                        draft.placements.stream()
                            .filter(other -> other.ledBy(backup.node()))
                            .count()))
        .orElse(null);
  }

  private static void announceIfSettled(
      ClusterState.Draft draft, int usable, ClusterMembers members, long nowMillis) {
    int wanted = Math.min(Policy.of(draft.nodes).copies(), usable);
    boolean anyShort =
        draft.placements.stream()
            .anyMatch(
                placement ->
                    placement.inSync().size() < wanted
                        || !placement.inSync().stream()
                            .allMatch(copy -> members.healthy(copy.node())));
    if (anyShort) {
      draft.notes.put(UNSETTLED, "");
    } else if (draft.placements.stream().allMatch(shard -> shard.copies().size() == wanted)
        && draft.notes.remove(UNSETTLED) != null
        && wanted > 0
        && draft.build().lostShards().isEmpty()) {
      draft.record(
          nowMillis,
          false,
          "all copies are whole again: "
              + count(wanted, "copy", "copies")
              + " of each shard on "
              + count(usable, "server", "servers"));
    }
  }

  private static String count(int number, String one, String many) {
    return number + " " + (number == 1 ? one : many);
  }
}
