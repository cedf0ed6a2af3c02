package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.StateMachine;
import io.psnode.shards.state.ClusterState;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Makes a new cluster ready, once every namespace in the store is back.
 *
 * <pre>
 * claim the store -> list its namespaces -> a {@link ColdStart} for each -> ready
 * </pre>
 *
 * After a refusal it is run again, and goes on with the namespaces that are still missing.
 */
final class ClusterStart extends StateMachine<Boolean> {
  private final boolean saves;
  private final JobProgress progress;
  private final List<Integer> lostBefore;
  private final ArrayDeque<String> namespaces = new ArrayDeque<>();
  private final List<String> restored = new ArrayList<>();
  private final Map<String, String> damaged = new TreeMap<>();

  /** {@code saves} is false for a cluster that only reads the store. */
  ClusterStart(CheckpointHost host, boolean saves, JobProgress progress) {
    super(host);
    this.saves = saves;
    this.progress = progress;
    this.lostBefore = host.state().incompleteTableIds();
  }

  @Override
  protected void begin() {
    await(host.runOnStore(() -> discardLeftovers(host)), claimed -> list(null), this::unclaimed);
  }

  /** Claims the store, and removes the files and uploads of saves that were cut off. It blocks. */
  static void discardLeftovers(CheckpointHost host) {
    host.claimStore();
    host.storedNamespaces().forEach(namespace -> host.store(namespace).discardAttempts());
  }

  /** A store that cannot be written can still be restored from. */
  private void unclaimed(Refusal refusal) {
    if (refusal.code() == ErrorCode.CONFLICT) {
      throw refusal;
    }
    list(refusal);
  }

  private void list(@Nullable Refusal unwritable) {
    await(
        host.onStore(host::storedNamespaces),
        stored -> {
          // Not before, or every try at a store that is down would raise this alarm again.
          if (unwritable != null && saves) {
            saveFailed(null, false, "checkpoints will fail: " + unwritable.getMessage());
          }
          namespaces.addAll(stored);
          startNext();
        });
  }

  private void startNext() {
    while (!namespaces.isEmpty() && isBack(namespaces.element())) {
      restored.add(namespaces.remove());
    }
    String namespace = namespaces.poll();
    if (host.state().ready()) {
      finish(true);
    } else if (namespace == null) {
      becomeReady();
    } else {
      await(
          new ColdStart(host, namespace, progress).start(),
          hasTables -> {
            if (hasTables) {
              restored.add(namespace);
            }
            startNext();
          },
          refusal -> passOver(namespace, refusal));
    }
  }

  /** One experiment's damaged files must not keep the others from their models. */
  private void passOver(String namespace, Refusal refusal) {
    if (!refusal.isDamage()) {
      throw refusal;
    } else if (namespace.equals(Namespaces.DEFAULT)) {
      throw ErrorCode.FAILED.refusal(
          "no checkpoint can be restored. Repair one, or move them away to start empty: "
              + refusal.getMessage());
    }
    damaged.put(namespace, refusal.getMessage());
    startNext();
  }

  /** No client can make a table yet, so any that exist are an earlier run's work. */
  private boolean isBack(String namespace) {
    ClusterState state = host.state();
    List<TableDef> tables = state.catalog().tablesIn(namespace);
    return !tables.isEmpty() && tables.stream().noneMatch(state::isIncomplete);
  }

  /** It stages nothing, so it is harmless if another server has made the cluster ready since. */
  private void becomeReady() {
    long token = host.randomId();
    long previous = CheckpointNotes.attempt(host.state().notes()).number();
    await(
        commit(new CheckpointDecision.Begin(previous, token)),
        begun ->
            await(
                commit(
                    new CheckpointDecision.Ready(
                        token, List.copyOf(restored), lostBefore, Map.copyOf(damaged))),
                ready -> finish(true)));
  }
}
