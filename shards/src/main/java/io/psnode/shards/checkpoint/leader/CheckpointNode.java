package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.worker.CheckpointWorker;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * All the checkpoint machines of one run of a node. Its events are the calls of these methods, of
 * its leader's and its worker's, and the outcomes of the host's effects; one at a time.
 */
public final class CheckpointNode {
  private static final String NO_STORE =
      "a restore must finish first; start the servers with --checkpoint-dir again";

  /** Users also delete and rename checkpoints by hand, and buckets expire them. */
  private static final long LATEST_CHECK_MILLIS = 30_000;

  private final CheckpointHost host;
  private final CheckpointSettings settings;
  private final CheckpointLeader leader;
  private final CheckpointWorker worker;
  private boolean claimTried;
  private boolean deciding;
  private long nextLatestCheckMillis;

  public CheckpointNode(CheckpointHost host, CheckpointSettings settings) {
    this.host = host;
    this.settings = settings;
    this.leader = new CheckpointLeader(host, settings);
    this.worker = new CheckpointWorker(host);
    this.nextLatestCheckMillis = host.monotonicMillis();
  }

  public CheckpointLeader leader() {
    return leader;
  }

  public CheckpointWorker worker() {
    return worker;
  }

  /** Called a few times a second. */
  public void tick() {
    worker.tick();
    leader.tick();
    ClusterState state = host.state();
    var lift = new CheckpointDecision.LiftFence(host.self());
    if (!deciding && lift.isDue(state)) {
      decide(lift);
    } else if (!deciding
        && !state.catalog().freed().isEmpty()
        && !state.policy().checkpoints()
        && !state.notes().containsValue(NO_STORE)) {
      decide(new CheckpointDecision.Alarm(NO_STORE, true));
    }
    if (!claimTried && state.ready() && hasStore() && settings.keep() > 0) {
      claim();
    }
    if (host.monotonicMillis() >= nextLatestCheckMillis
        && state.ready()
        && hasStore()
        && CheckpointLeader.of(host) == host.self()) {
      nextLatestCheckMillis = Long.MAX_VALUE;
      checkLatest(CheckpointNotes.namespaces(state))
          .thenRun(() -> nextLatestCheckMillis = host.monotonicMillis() + LATEST_CHECK_MILLIS);
    }
  }

  /** Corrects the latest checkpoint of these namespaces if it is gone. It never fails. */
  public CompletableFuture<Boolean> checkLatest(List<String> namespaces) {
    return new LatestCheck(host, namespaces).start().exceptionally(triedAgainLater -> false);
  }

  private void decide(CheckpointDecision decision) {
    deciding = true;
    host.decide(decision).whenComplete((version, failure) -> deciding = false);
  }

  /** Every server of the owning cluster holds a claim, so the store is safe while any one runs. */
  private void claim() {
    claimTried = true;
    host.runOnStore(host::claimStore)
        .whenComplete(
            (claimed, failure) -> {
              if (failure != null) {
                host.warn("Checkpoints will fail: " + Refusal.of(failure).getMessage());
              }
            });
  }

  /**
   * For each stopping server that holds copies when no server stays: stops all writes, and saves.
   * Completes with the checkpoint's name; with none if there is no store or nothing to save. A
   * server that joins meanwhile takes no write that could be lost with the stopping ones.
   */
  public CompletableFuture<Optional<String>> lastCheckpoint() {
    return save(true);
  }

  /** The same while writes go on, for a hand-over that is late. */
  public CompletableFuture<Optional<String>> saveNow() {
    return save(false);
  }

  private CompletableFuture<Optional<String>> save(boolean last) {
    return hasStore() && !settings.worthSaving(host.state()).isEmpty()
        ? new StoppingSave(host, settings, last).start()
        : CompletableFuture.completedFuture(Optional.empty());
  }

  private boolean hasStore() {
    NodeInfo self = host.state().node(host.self());
    return self != null && self.server() && self.policy().checkpoints();
  }
}
