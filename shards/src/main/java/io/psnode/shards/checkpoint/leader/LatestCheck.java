package io.psnode.shards.checkpoint.leader;

import io.psnode.shards.checkpoint.CheckpointStore;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes.Latest;
import io.psnode.shards.checkpoint.protocol.StateMachine;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Optional;

/**
 * Makes sure that the checkpoint which the cluster's state calls the latest still exists, in each
 * of some namespaces, and otherwise names the one before. It only reads the store, so it needs no
 * turn among the jobs.
 */
final class LatestCheck extends StateMachine<Boolean> {
  private final ArrayDeque<String> namespaces;

  LatestCheck(CheckpointHost host, List<String> namespaces) {
    super(host);
    this.namespaces = new ArrayDeque<>(namespaces);
  }

  @Override
  protected void begin() {
    while (!namespaces.isEmpty()) {
      String namespace = namespaces.remove();
      Latest noted = CheckpointNotes.latest(host.state(), namespace);
      if (noted != null) {
        List<Long> damaged = CheckpointNotes.damaged(host.state(), namespace);
        await(
            host.onStore(() -> look(namespace, noted, damaged)),
            vanished ->
                vanished.ifPresentOrElse(
                    decision -> await(commit(decision), done -> begin()), this::begin));
        return;
      }
    }
    finish(true);
  }

  /** Runs on a file thread. */
  private Optional<CheckpointDecision> look(String namespace, Latest noted, List<Long> damaged) {
    CheckpointStore store = host.store(namespace);
    if (store.has(noted.name())) {
      return Optional.empty();
    }
    Latest before =
        store.list().resumable().stream()
            .filter(saved -> !damaged.contains(saved.id()))
            .findFirst()
            .map(Latest::of)
            .orElse(null);
    return Optional.of(new CheckpointDecision.Vanished(namespace, noted, before));
  }
}
