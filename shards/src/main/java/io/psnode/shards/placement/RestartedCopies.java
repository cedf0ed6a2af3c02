package io.psnode.shards.placement;

import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.Restart;
import io.psnode.shards.replica.Restart.Trust;
import io.psnode.shards.state.ClusterState;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.LongPredicate;

/**
 * Chooses which copy of a shard goes on after a restart.
 *
 * <ol>
 *   <li>Any copy that holds every acknowledged write: it never stopped, or its log is intact. While
 *       such a copy is absent or loading, the shard waits for it.
 *   <li>If there is none, the readable copy that has the most. That is a loss, and clients are
 *       told.
 *   <li>If no copy can be read, the shard waits for an operator.
 * </ol>
 *
 * The copies that are passed over are then away, and catch up from the chosen one.
 */
final class RestartedCopies {
  private RestartedCopies() {}

  /**
   * A new epoch keeps the new run from continuing any stream or history that the last one began.
   */
  static void mark(ClusterState.Draft draft, long node, Trust trust) {
    draft.placements.replaceAll(
        placement -> {
          Copy copy = placement.copyOn(node);
          if (copy == null) {
            return placement;
          }
          if (!placement.inSync().contains(copy)) {
            return placement.without(copy);
          }
          Restart earlier = placement.restartOf(node);
          Trust least =
              earlier != null && earlier.trust().compareTo(trust) > 0 ? earlier.trust() : trust;
          return placement.skippingEpochs(1).withRestart(new Restart(node, least, Restart.LOADING));
        });
  }

  /**
   * @param here whether a node is healthy, and known in its current run
   * @param anyArriving whether a member has yet to say which run it is in
   */
  static void choose(
      ClusterState.Draft draft, LongPredicate here, boolean anyArriving, long nowMillis) {
    List<Integer> doubtful = new ArrayList<>();
    boolean loading = anyArriving;
    for (int shard = 0; shard < draft.placements.size(); shard++) {
      Placement placement = draft.placements.get(shard);
      if (placement.restarts().isEmpty()) {
        continue;
      }
      List<Copy> whole =
          placement.inSync().stream().filter(copy -> isWhole(placement, copy)).toList();
      List<Copy> ready = whole.stream().filter(copy -> here.test(copy.node())).toList();
      if (!ready.isEmpty()) {
        draft.placements.set(shard, goOn(placement, furthest(placement, ready), whole));
      } else if (placement.inSync().stream().noneMatch(copy -> mayBeWhole(placement, copy))) {
        doubtful.add(shard);
        loading |=
            placement.restarts().stream()
                .anyMatch(copy -> copy.index() == Restart.LOADING && here.test(copy.node()));
      }
    }
    // All at once, so that one power cut is one rollback for the clients.
    if (!loading) {
      acceptLoss(draft, doubtful, here, nowMillis);
    }
  }

  private static void acceptLoss(
      ClusterState.Draft draft, List<Integer> shards, LongPredicate here, long nowMillis) {
    List<Integer> rolledBack = new ArrayList<>();
    List<Integer> lost = new ArrayList<>();
    boolean stale = false;
    for (int shard : shards) {
      Placement placement = draft.placements.get(shard);
      List<Copy> readable =
          placement.inSync().stream()
              .filter(copy -> here.test(copy.node()) && holdsRows(placement, copy))
              .toList();
      if (!readable.isEmpty()) {
        Copy best = furthest(placement, readable);
        stale |= placement.restarts().stream().anyMatch(copy -> copy.trust() == Trust.STALE);
        draft.placements.set(shard, goOn(placement, best, List.of(best)));
        rolledBack.add(shard);
      } else if (placement.restarts().stream()
          .allMatch(
              copy ->
                  copy.trust() == Trust.STALE
                      && copy.index() <= 0
                      && copy.index() != Restart.LOADING)) {
        lost.add(shard);
      }
    }
    Losses.giveUp(draft, lost, nowMillis);
    Losses.announceRollback(draft, rolledBack, stale, nowMillis);
  }

  private static boolean isWhole(Placement placement, Copy copy) {
    Restart restart = placement.restartOf(copy.node());
    return restart == null || (restart.trust() == Trust.INTACT && restart.loaded());
  }

  private static boolean mayBeWhole(Placement placement, Copy copy) {
    Restart restart = placement.restartOf(copy.node());
    return restart == null
        || (restart.trust() == Trust.INTACT && restart.index() != Restart.UNREADABLE);
  }

  /** A stale copy with no operation has been deleted, and must not pass for an empty shard. */
  private static boolean holdsRows(Placement placement, Copy copy) {
    Restart restart = placement.restartOf(copy.node());
    return restart != null && restart.index() >= (restart.trust() == Trust.STALE ? 1 : 0);
  }

  /** A copy that never stopped comes first, and among equals the primary. */
  private static Copy furthest(Placement placement, List<Copy> copies) {
    return copies.stream()
        .max(
            Comparator.comparingLong(
                copy -> {
                  Restart restart = placement.restartOf(copy.node());
                  return restart == null ? Long.MAX_VALUE : restart.index();
                }))
        .orElseThrow();
  }

  private static Placement goOn(Placement placement, Copy primary, List<Copy> inSync) {
    Placement next = placement.promoting(primary);
    for (Copy copy : placement.inSync()) {
      next = inSync.contains(copy) ? next : next.without(copy);
    }
    return next.withoutRestarts();
  }
}
