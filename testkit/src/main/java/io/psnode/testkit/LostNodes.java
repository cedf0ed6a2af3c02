package io.psnode.testkit;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.psnode.actors.control.NodeContext;
import io.psnode.actors.node.Node;
import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.placement.Losses;
import io.psnode.shards.placement.RecoveryPlan;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterState;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/**
 * Plays the operator for nodes that crashed without a data folder. A cluster cannot tell such a
 * node from one that is cut off, and waits for its rows; the testkit knows that they are gone.
 */
final class LostNodes {
  private static final Executor SOON =
      CompletableFuture.delayedExecutor(200, TimeUnit.MILLISECONDS);

  private final Supplier<List<TestNode>> running;
  private final Set<Long> lost = ConcurrentHashMap.newKeySet();
  private final Set<Long> replaced = ConcurrentHashMap.newKeySet();

  LostNodes(Supplier<List<TestNode>> running) {
    this.running = running;
  }

  void crashed(long node) {
    if (lost.add(node)) {
      SOON.execute(() -> watch(node));
    }
  }

  /** A new node has taken the crashed one's place, so the test expects the cluster to go on. */
  void replaced(long node) {
    replaced.add(node);
  }

  private void watch(long node) {
    List<Node> knowing =
        running.get().stream()
            .map(TestNode::run)
            .filter(run -> run.runtime().heldState().node(node) != null)
            .toList();
    if (!knowing.isEmpty()) {
      running.get().forEach(other -> giveUp(other.run().runtime().context(), node));
      SOON.execute(() -> watch(node));
    }
  }

  /** Does nothing on a node that does not run the coordinator. */
  private void giveUp(NodeContext at, long node) {
    at.onCoordinator(
        scope -> {
          Coordinator coordinator = scope.coordinator();
          ClusterState draft = coordinator.draft();
          List<Long> gone = lost.stream().filter(at.members()::gone).toList();
          if (draft == null || !draft.isQuorum(at.members().healthy())) {
            if (replaced.contains(node)) {
              recoverWithout(coordinator, gone);
            }
          } else if (draft.placements().stream().anyMatch(shard -> isOnlyOn(shard, gone))) {
            coordinator.decide(
                next -> {
                  Losses.forget(next, gone, System.currentTimeMillis());
                  return true;
                });
          }
          return completedFuture(true);
        });
  }

  private static void recoverWithout(Coordinator coordinator, List<Long> gone) {
    RecoveryPlan plan = coordinator.planRecovery();
    if (plan != null
        && !plan.quorum()
        && plan.gone().stream().allMatch(one -> gone.contains(one.id()))) {
      coordinator.recover(plan);
    }
  }

  private static boolean isOnlyOn(Placement shard, List<Long> nodes) {
    return !shard.inSync().isEmpty()
        && shard.inSync().stream().allMatch(copy -> nodes.contains(copy.node()));
  }
}
