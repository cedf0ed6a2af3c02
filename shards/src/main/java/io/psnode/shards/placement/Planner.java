package io.psnode.shards.placement;

import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.Restart;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.Policy;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.LongPredicate;

/**
 * Answers what happens to nodes and copies: who joined, restarted or is absent, and which copies
 * take over. Absence alone never gives up a row; see {@link Losses} for what does.
 */
public final class Planner {
  /** Set once copies are missing, so that the end of their repair is announced once. */
  private static final String UNSETTLED = "unsettled";

  private final PlacementBackoff backoff = new PlacementBackoff();
  private final Blame blame = new Blame();
  private final Absences absences = new Absences();

  /**
   * The nodes that have described themselves since they were last unhealthy. Any other may have
   * restarted with less than it had, so no copy is set aside in favour of its.
   */
  private final Set<Long> heard = new HashSet<>();

  private final Set<Long> announcedAbsent = new HashSet<>();

  /** Call it at every change of membership, also while no plan can be made. */
  public void members(ClusterMembers members) {
    heard.removeIf(node -> !members.healthy(node));
    announcedAbsent.removeIf(node -> !members.gone(node));
  }

  /** Whether the copies of every healthy member can be relied on, and so take over from others. */
  public boolean hasHeardAll(ClusterMembers members) {
    return heard.containsAll(members.healthy());
  }

  /** Takes a node's description of itself. */
  public ClusterState register(ClusterState state, NodeInfo node, long nowMillis) {
    NodeInfo known = state.node(node.id());
    boolean restarted = known != null && node.run().number() > known.run().number();
    if (known != null && node.run().number() < known.run().number()) {
      return state;
    }
    if (heard.add(node.id()) || restarted) {
      backoff.resetAll(node.id());
    }
    if (known == null) {
      return state.edit(
          draft -> {
            draft.nodes.add(node);
            draft.record(nowMillis, false, node.describe() + " joined");
          });
    }
    if (!restarted && (known.equals(node) || (known.leaving() && !node.leaving()))) {
      return state;
    }
    return state.edit(
        draft -> {
          draft.nodes.set(draft.nodes.indexOf(known), node);
          if (restarted) {
            boolean intact = node.run().continues(known.run());
            RestartedCopies.mark(
                draft, node.id(), intact ? Restart.Trust.INTACT : Restart.Trust.UNSYNCED);
            String doubt = intact || !node.server() ? "" : ", but its log may lack its last writes";
            draft.record(nowMillis, !doubt.isEmpty(), node.describe() + " has restarted" + doubt);
          } else if (node.leaving() != known.leaving()) {
            draft.record(nowMillis, false, node.describe() + " is leaving");
          } else {
            boolean mended = node.diskFault().isEmpty();
            String news = mended ? " can write to its disk again" : ": " + node.diskFault();
            draft.record(nowMillis, !mended, node.describe() + news);
          }
        });
  }

  /** Only reports of the current epoch count: a deposed primary knows nothing of newer writes. */
  public ClusterState applyReport(
      ClusterState state, CopyReport report, ClusterMembers members, long nowMillis) {
    Placement placement = state.placements().get(report.shard());
    if (placement.epoch() != report.epoch() || !placement.copies().contains(report.copy())) {
      return state;
    }
    return state.edit(
        draft -> {
          switch (report.kind()) {
            case CAUGHT_UP -> admit(draft, report);
            case FAILED -> drop(draft, report, nowMillis);
            case SILENT -> settleDispute(draft, report, members, nowMillis);
            case LOST_WRITES -> Losses.announceForgottenWrites(draft, report.shard(), nowMillis);
            case DAMAGED -> replaceDamaged(draft, report, members, nowMillis);
            case LOADED, UNREADABLE -> noteLoaded(draft, report, nowMillis);
          }
        });
  }

  private void admit(ClusterState.Draft draft, CopyReport report) {
    Placement placement = draft.placements.get(report.shard());
    if (placement.learners().contains(report.copy())) {
      backoff.reset(report.shard(), report.copy().node());
      draft.placements.set(report.shard(), placement.withCaughtUp(report.copy()));
    }
  }

  /** A sick primary must not get its healthy backups dropped. */
  private void settleDispute(
      ClusterState.Draft draft, CopyReport report, ClusterMembers members, long nowMillis) {
    Placement placement = draft.placements.get(report.shard());
    Copy primary = placement.inSync().get(0);
    Copy backup = report.copy();
    boolean fit = heard.contains(backup.node()) && members.healthy(backup.node());
    if (!fit && members.healthy(primary.node())) {
      drop(draft, report, nowMillis);
      return;
    }
    Blame.Culprit culprit = blame.complain(primary.node(), backup.node(), nowMillis);
    if (culprit == Blame.Culprit.PRIMARY && fit) {
      draft.placements.set(report.shard(), placement.promoting(backup));
      String trouble = "it exchanges no writes with several other servers";
      drop(
          draft,
          new CopyReport(report.kind(), report.shard(), report.epoch(), primary, trouble),
          nowMillis);
    } else if (culprit == Blame.Culprit.BACKUP && members.healthy(primary.node())) {
      drop(draft, report, nowMillis);
    }
  }

  private void drop(ClusterState.Draft draft, CopyReport report, long nowMillis) {
    int shard = report.shard();
    draft.placements.set(shard, draft.placements.get(shard).without(report.copy()));
    NodeInfo node = draft.node(report.copy().node());
    if (backoff.recordFailure(shard, report.copy().node(), nowMillis) && node != null) {
      draft.record(
          nowMillis,
          true,
          "set aside the copy of shard %d on %s, and will set aside others like it: %s"
              .formatted(shard, node.address(), report.trouble()));
    }
  }

  /**
   * The last copy goes on as it is, under a new epoch that makes its learners start over: it holds
   * every acknowledged write, and has nothing to differ from.
   */
  private void replaceDamaged(
      ClusterState.Draft draft, CopyReport report, ClusterMembers members, long nowMillis) {
    int shard = report.shard();
    Placement placement = draft.placements.get(shard);
    Copy copy = report.copy();
    if (placement.inSync().equals(List.of(copy))) {
      // If the bug strikes whenever a copy is built, the attempts must grow rarer.
      placement.learners().forEach(other -> backoff.recordFailure(shard, other.node(), nowMillis));
      draft.placements.set(shard, placement.skippingEpochs(1));
      String text = "the last copy of shard " + shard + " goes on, though " + report.trouble();
      draft.record(nowMillis, true, text);
      return;
    }
    // Without a healthy successor it stays, as it may soon be all there is.
    placement.inSync().stream()
        .filter(
            other ->
                !other.equals(copy)
                    && heard.contains(other.node())
                    && members.healthy(other.node()))
        .findFirst()
        .ifPresent(
            sound -> {
              if (placement.ledBy(copy.node())) {
                draft.placements.set(shard, placement.promoting(sound));
              }
              drop(draft, report, nowMillis);
            });
  }

  private static void noteLoaded(ClusterState.Draft draft, CopyReport report, long nowMillis) {
    Placement placement = draft.placements.get(report.shard());
    Restart restart = placement.restartOf(report.copy().node());
    NodeInfo node = draft.node(report.copy().node());
    if (restart == null || restart.index() != Restart.LOADING || node == null) {
      return;
    }
    boolean readable = report.kind() == CopyReport.Kind.LOADED;
    long index = readable ? report.index() : Restart.UNREADABLE;
    draft.placements.set(
        report.shard(), placement.withRestart(new Restart(node.id(), restart.trust(), index)));
    if (!readable) {
      draft.record(
          nowMillis,
          true,
          "%s cannot read its copy of shard %d: %s"
              .formatted(node.describe(), report.shard(), report.trouble()));
    }
  }

  public ClusterState plan(ClusterState state, ClusterMembers members, long nowMillis) {
    members(members);
    return state.edit(
        draft -> {
          boolean anyArriving = !hasHeardAll(members);
          RestartedCopies.choose(draft, heard::contains, anyArriving, nowMillis);
          List<NodeInfo> usable =
              draft.nodes.stream()
                  .filter(node -> node.server() && node.available() && members.healthy(node.id()))
                  .toList();
          LongPredicate fit =
              id ->
                  heard.contains(id)
                      && draft.nodes.stream().anyMatch(node -> node.id() == id && isFit(node));
          for (NodeInfo node : state.nodes()) {
            answerTrouble(draft, node, members, fit, nowMillis);
          }
          Policy policy = Policy.of(draft.nodes);
          // A member that has not introduced itself may be the one that asks for more servers.
          boolean allKnown = members.present().stream().allMatch(id -> draft.node(id) != null);
          if (draft.placements.isEmpty()
              && allKnown
              && usable.size() >= Math.max(1, policy.minServers())) {
            start(draft, policy, usable, nowMillis);
          }
          if (!draft.placements.isEmpty() && !usable.isEmpty() && !policy.checkpoints()) {
            draft.ready =
                true; // The servers are back without the folder that it was to start from.
          }
          absences.update(draft, members, nowMillis);
          new Balancer(draft, usable, members, heard, policy.copies(), backoff, absences, nowMillis)
              .run();
          removeDeparted(draft, members, nowMillis);
          announceIfSettled(draft, usable.size(), members, nowMillis);
        });
  }

  /** A leaving node without a data folder serves on until its copies have been built elsewhere. */
  private static boolean isFit(NodeInfo node) {
    return node.diskFault().isEmpty() && !(node.leaving() && node.durable());
  }

  private void answerTrouble(
      ClusterState.Draft draft,
      NodeInfo node,
      ClusterMembers members,
      LongPredicate fit,
      long nowMillis) {
    boolean healthy = members.healthy(node.id());
    if (healthy && isFit(node)) {
      return;
    }
    // A node that is only leaving is still better than one that does not answer.
    LongPredicate successor =
        healthy
            ? fit
            : id ->
                heard.contains(id)
                    && draft.nodes.stream()
                        .anyMatch(other -> other.id() == id && other.diskFault().isEmpty());
    String outcomes = Failover.stepAside(draft, node, successor);
    boolean newlyAbsent = members.gone(node.id()) && announcedAbsent.add(node.id());
    if (!outcomes.isEmpty() || (newlyAbsent && !node.leaving() && node.durable())) {
      String state = healthy ? " steps aside" : newlyAbsent ? " is absent" : " is unreachable";
      draft.record(nowMillis, !(healthy && node.leaving()), node.describe() + state + outcomes);
    }
    if (!node.durable() && Absences.replaced(draft, node, members)) {
      draft.record(nowMillis, !node.leaving(), departure(node));
      Losses.forget(draft, List.of(node.id()), nowMillis);
    }
  }

  /** A node that holds nothing, and is not awaited, simply joins anew if it ever comes back. */
  private void removeDeparted(ClusterState.Draft draft, ClusterMembers members, long nowMillis) {
    for (NodeInfo node : List.copyOf(draft.nodes)) {
      if (members.gone(node.id())
          && !absences.awaited(draft, node.id())
          && draft.placements.stream().noneMatch(placement -> placement.keptOn(node.id()))) {
        draft.nodes.remove(node);
        draft.record(nowMillis, !node.leaving(), departure(node));
      }
    }
  }

  private static String departure(NodeInfo node) {
    return node.describe() + (node.leaving() ? " left" : " was lost and removed");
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

  private static void announceIfSettled(
      ClusterState.Draft draft, int usable, ClusterMembers members, long nowMillis) {
    int wanted = Math.min(Policy.of(draft.nodes).copies(), usable);
    if (!draft.placements.stream().allMatch(shard -> Readiness.isWhole(shard, wanted, members))) {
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
