package io.psnode.actors.checkpoint;

import io.psnode.actors.control.NodeContext;
import io.psnode.actors.rpc.RpcRouter.Access;
import io.psnode.actors.rpc.RpcRouter.Place;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.Chain;
import io.psnode.shards.checkpoint.CheckpointFolder;
import io.psnode.shards.checkpoint.FolderClaim;
import io.psnode.shards.checkpoint.KeyPages;
import io.psnode.shards.rows.Records;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.transport.Calls;
import io.psnode.transport.CheckpointCalls;
import io.psnode.transport.CheckpointCalls.Info;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The checkpoint threads and RPCs of a server that has the checkpoint folder. No other thread
 * touches its files.
 */
final class FolderService implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(FolderService.class);

  private static final Duration TICK = Duration.ofMillis(100);

  /** Longer than the leader keeps retrying, so that the leader's own error is the one reported. */
  private static final Duration LAST_STOP_TIMEOUT = Duration.ofSeconds(60);

  private final NodeContext node;
  private final CheckpointFolder folder;
  private final ExecutorService threads =
      Executors.newCachedThreadPool(Blocking.daemons("ps-node-checkpoint"));
  private final ExecutorService lookups =
      Executors.newSingleThreadExecutor(Blocking.daemons("ps-node-checkpoint-lookup"));
  private final ScheduledExecutorService timer =
      Executors.newSingleThreadScheduledExecutor(Blocking.daemons("ps-node-checkpoint-timer"));
  private final CheckpointWorker worker;
  private final CheckpointLeader leader;
  private @Nullable FolderClaim claim;
  private boolean claimTried;
  private boolean closed;

  FolderService(NodeContext node, Path root, CheckpointDecisions decisions) {
    this.node = node;
    this.folder = new CheckpointFolder(root);
    this.worker = new CheckpointWorker(node, folder, threads, this::requireClaim);
    this.leader = new CheckpointLeader(node, folder, decisions, this::requireClaim);
    serve(CheckpointCalls.SAVE, CheckpointCalls.Save.class, leader::save);
    serve(CheckpointCalls.RESTORE, CheckpointCalls.Restore.class, leader::restore);
    lookUp(CheckpointCalls.LIST, Calls.None.class, none -> list());
    lookUp(CheckpointCalls.DESCRIBE, CheckpointCalls.Name.class, this::describe);
    lookUp(CheckpointCalls.DELETE, CheckpointCalls.Name.class, this::delete);
    lookUp(CheckpointCalls.KEYS, CheckpointCalls.KeysRequest.class, this::keys);
    timer.scheduleWithFixedDelay(this::tick, 0, TICK.toMillis(), TimeUnit.MILLISECONDS);
  }

  private <T> void serve(String method, Class<T> type, Function<T, CompletionStage<?>> body) {
    node.rpc()
        .serve(CheckpointService.atLeader(method), Access.NODES_ONLY, Place.ANY_NODE, type, body);
  }

  private <T> void lookUp(String method, Class<T> type, Function<T, Object> body) {
    serve(
        method, type, request -> CompletableFuture.supplyAsync(() -> body.apply(request), lookups));
  }

  private void tick() {
    worker.cancelAbandoned();
    if (CheckpointService.leader(node) == node.nodeId()) {
      leader.tick();
    } else if (node.state().ready() && !claimTried) {
      claimTried = true;
      try {
        requireClaim();
      } catch (Refusal refusal) {
        LOG.warn("Checkpoints will fail: {}", refusal.getMessage());
      }
    }
  }

  /** Every server of the owning cluster holds a claim, so the folder is safe while any one runs. */
  private synchronized void requireClaim() {
    String clusterId = node.handshaker().clusterId();
    if (node.settings().checkpointKeep() == 0) {
      throw ErrorCode.INVALID.refusal("this server only reads " + folder.root());
    } else if (closed || clusterId == null) {
      throw ErrorCode.RETRY.refusal("the server is in no cluster");
    } else if (claim == null) {
      claim = FolderClaim.take(folder.root(), clusterId, node.nodeId());
    }
  }

  private CheckpointCalls.Listing list() {
    return new CheckpointCalls.Listing(
        folder.list().readable().stream()
            .map(CheckpointLeader::infoOf)
            .map(
                info ->
                    new Info(
                        info.name(),
                        info.createdMillis(),
                        info.base(),
                        info.tables(),
                        info.rows(),
                        info.bytes(),
                        "",
                        info.groupSteps()))
            .toList());
  }

  private Info describe(CheckpointCalls.Name request) {
    if (request.name() != null) {
      return CheckpointLeader.infoOf(folder.read(request.name()));
    }
    ClusterState state = node.state();
    if (!state.ready()) {
      throw ErrorCode.RETRY.refusal("the cluster is still looking for a sound checkpoint");
    }
    return CheckpointLeader.infoOf(folder.list().latest(CheckpointDecisions.damaged(state)));
  }

  private Calls.None delete(CheckpointCalls.Name request) {
    requireClaim();
    folder.delete(Objects.requireNonNullElse(request.name(), ""));
    return new Calls.None();
  }

  private CheckpointCalls.KeysPage keys(CheckpointCalls.KeysRequest request) {
    Chain chain = folder.chain(request.name());
    TableDef table = chain.last().pick(List.of(request.table())).get(0);
    KeyPages.Page page = KeyPages.read(chain, table, request.shard(), request.cursor());
    return new CheckpointCalls.KeysPage(
        chain.shardCount(),
        table.dim(),
        base64(page.removed()),
        base64(page.added()),
        page.cursor());
  }

  private static String base64(long[] values) {
    ByteBuffer bytes = Records.wrap(new byte[Long.BYTES * values.length]);
    bytes.asLongBuffer().put(values);
    return Base64.getEncoder().encodeToString(Records.unwrap(bytes));
  }

  /** Every stopping server asks for the same job, and none leaves before it is done. */
  CompletionStage<Void> beforeLastStop() {
    if (!leader.isWorthSaving()) {
      return CompletableFuture.completedFuture(null);
    }
    long newestServer =
        node.state().nodes().stream()
            .filter(NodeInfo::server)
            .reduce((older, newer) -> newer)
            .map(NodeInfo::id)
            .orElse(node.nodeId());
    CheckpointCalls.Save request = CheckpointLeader.automatic(newestServer | 1);
    LOG.info("No server stays, so this one waits for a last checkpoint");
    return CompletableFuture.runAsync(() -> awaitSave(request), threads);
  }

  /** The new checkpoint's name, if there is anything to save. */
  CompletionStage<Optional<String>> saveNow() {
    if (!leader.isWorthSaving()) {
      return CompletableFuture.completedFuture(Optional.empty());
    }
    CheckpointCalls.Save request =
        CheckpointLeader.automatic(ThreadLocalRandom.current().nextLong() | 1);
    return CompletableFuture.supplyAsync(() -> Optional.of(awaitSave(request)), threads);
  }

  private String awaitSave(CheckpointCalls.Save request) {
    Optional<String> name = Optional.empty();
    while (name.isEmpty()) {
      name = Blocking.retrying(LAST_STOP_TIMEOUT, Duration.ofMillis(200), () -> savedName(request));
    }
    return name.get();
  }

  private Optional<String> savedName(CheckpointCalls.Save request) {
    try {
      var answer =
          CheckpointService.forward(
              node, CheckpointCalls.SAVE, request, CheckpointCalls.Progress.class);
      return Optional.ofNullable(Blocking.result(answer, "the last checkpoint").checkpoint())
          .map(Info::name);
    } catch (Refusal refusal) {
      // The leader is stopping too, and may have left as soon as the checkpoint was on disk.
      return Optional.of(leader.resultOf(request.requestId()).orElseThrow(() -> refusal).name());
    }
  }

  CompletionStage<Void> rescue() {
    ClusterState state = node.state();
    boolean holdsAll =
        state.placements().stream()
            .allMatch(
                placement ->
                    placement.inSync().stream().anyMatch(copy -> copy.node() == node.nodeId()));
    if (!holdsAll || !leader.isWorthSaving() || !state.lostShards().isEmpty()) {
      return CompletableFuture.completedFuture(null);
    }
    return CompletableFuture.supplyAsync(() -> leader.rescue(state), threads)
        .thenAccept(
            saved ->
                LOG.warn(
                    "Left a rescue checkpoint. If the cluster did not go on without this server, run: restore --name {}",
                    saved.name()));
  }

  @Override
  public synchronized void close() {
    closed = true;
    timer.shutdownNow();
    leader.close();
    threads.shutdownNow();
    lookups.shutdownNow();
    if (claim != null) {
      claim.close();
    }
  }
}
