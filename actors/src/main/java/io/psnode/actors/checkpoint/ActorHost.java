package io.psnode.actors.checkpoint;

import io.psnode.actors.control.NodeContext;
import io.psnode.actors.rpc.RpcRouter.Access;
import io.psnode.actors.rpc.RpcRouter.Place;
import io.psnode.actors.session.ClusterView;
import io.psnode.actors.settings.RuntimeSettings;
import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.checkpoint.CheckpointFolder;
import io.psnode.shards.checkpoint.RestoreStaging;
import io.psnode.shards.checkpoint.format.FileFaults;
import io.psnode.shards.checkpoint.leader.CheckpointNode;
import io.psnode.shards.checkpoint.leader.CheckpointSettings;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.SaveRequest;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.storage.ClaimReport;
import io.psnode.shards.storage.StorageClaim;
import io.psnode.transport.CheckpointCalls;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.Props;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a node's checkpoint machines in an actor, and carries out their effects. Its threads are the
 * only ones that touch their files.
 */
final class ActorHost implements CheckpointHost, AutoCloseable {
  static final Duration CALL_TIMEOUT = Duration.ofSeconds(10);

  private static final Logger LOG = LoggerFactory.getLogger(ActorHost.class);
  private static final String WORK = "checkpoint.work";
  private static final String DECIDE = "checkpoint.decide.";
  private static final long CATCH_UP_MILLIS = 3_000;
  private static final long GENTLE_REST_NANOS = 500_000;

  private record Committed(long version) {}

  private final NodeContext node;
  private final ClusterView view;
  private final @Nullable CheckpointFolder folder;
  private final Map<String, CheckpointFolder> folders = new ConcurrentHashMap<>();
  private final @Nullable RestoreStaging staging;
  private final ExecutorService fileThreads =
      Executors.newCachedThreadPool(daemons("ps-node-checkpoint"));
  private final StoreCalls storeCalls =
      new StoreCalls(fileThreads, Duration.ofSeconds(30), ErrorCode.FAILED);
  private final CheckpointNode machines;
  private final ActorRef<CheckpointActor.Delivery> actor;
  private volatile @Nullable StorageClaim claim;
  private boolean closed;

  ActorHost(
      ActorSystem<?> system,
      NodeContext node,
      ClusterView view,
      @Nullable CheckpointFolder folder) {
    this.node = node;
    this.view = view;
    this.folder = folder;
    this.staging = node.disk().staging();
    RuntimeSettings settings = node.settings();
    this.machines =
        new CheckpointNode(
            this,
            new CheckpointSettings(
                settings.checkpointInterval().toMillis(), settings.checkpointKeep()));
    this.actor =
        system.systemActorOf(
            CheckpointActor.create(machines::tick), "psnode-checkpoints", Props.empty());
    node.rpc()
        .serve(
            WORK,
            Access.NODES_ONLY,
            Place.ANY_NODE,
            WorkOrder.class,
            order -> call(own -> own.worker().handle(order)));
    for (Class<?> kind : CheckpointDecision.class.getPermittedSubclasses()) {
      node.rpc()
          .serve(
              DECIDE + kind.getSimpleName(),
              Access.NODES_ONLY,
              Place.ANY_NODE,
              kind.asSubclass(CheckpointDecision.class),
              this::commitHere);
    }
  }

  static ThreadFactory daemons(String name) {
    return task -> {
      Thread thread = new Thread(task, name);
      thread.setDaemon(true);
      return thread;
    };
  }

  /** Gives the machines an event, from any thread. */
  <T> CompletableFuture<T> call(Function<CheckpointNode, CompletableFuture<T>> event) {
    return CompletableFuture.completedFuture(machines).thenComposeAsync(event, this::deliver);
  }

  private void deliver(Runnable event) {
    actor.tell(new CheckpointActor.Delivery(event));
  }

  private <T> CompletableFuture<T> asEvent(CompletableFuture<T> outcome) {
    return outcome.whenCompleteAsync((value, failure) -> {}, this::deliver);
  }

  private CompletableFuture<Committed> commitHere(CheckpointDecision decision) {
    return node.decide(
            draft -> {
              decision.apply(draft, System.currentTimeMillis());
              return true;
            })
        .thenApply(decided -> new Committed(decided.version()));
  }

  @Override
  public long self() {
    return node.nodeId();
  }

  @Override
  public ClusterState state() {
    return node.state();
  }

  @Override
  public boolean healthy(long other) {
    return node.members().healthy(other);
  }

  @Override
  public boolean servingClients() {
    return node.servingClients();
  }

  @Override
  public Arena arena() {
    return node.arena();
  }

  @Override
  public long nowMillis() {
    return System.currentTimeMillis();
  }

  @Override
  public long monotonicMillis() {
    return TimeUnit.NANOSECONDS.toMillis(System.nanoTime());
  }

  @Override
  public @Nullable String clusterId() {
    return node.handshaker().clusterId();
  }

  @Override
  public long randomId() {
    return ThreadLocalRandom.current().nextLong() | 1;
  }

  @Override
  public void warn(String message) {
    LOG.warn("{}", message);
  }

  @Override
  public void bug(RuntimeException thrown) {
    LOG.error("Checkpoints failed", thrown);
  }

  @Override
  public CompletableFuture<Void> after(long millis) {
    return CompletableFuture.runAsync(
        () -> {}, CompletableFuture.delayedExecutor(millis, TimeUnit.MILLISECONDS, this::deliver));
  }

  @Override
  public CompletableFuture<Void> whenVersion(long version) {
    CompletableFuture<Boolean> known = new CompletableFuture<>();
    Runnable look =
        new Runnable() {
          @Override
          public void run() {
            if (!known.isDone() && view.knowsOrWait(version, this)) {
              known.complete(true);
            }
          }
        };
    look.run();
    return asEvent(
        known
            .completeOnTimeout(false, CATCH_UP_MILLIS, TimeUnit.MILLISECONDS)
            .thenAccept(
                inTime -> {
                  if (!inTime) {
                    view.stopWaiting(look);
                    throw ErrorCode.RETRY.refusal("it has not heard from the coordinator");
                  }
                }));
  }

  @Override
  public CompletableFuture<Long> decide(CheckpointDecision decision) {
    String method = DECIDE + decision.getClass().getSimpleName();
    return asEvent(
        node.rpc()
            .callCoordinator(method, decision, Committed.class, CALL_TIMEOUT)
            .thenApply(Committed::version));
  }

  @Override
  public CompletableFuture<WorkReport> askWorker(long server, WorkOrder order) {
    return asEvent(node.rpc().call(server, WORK, order, WorkReport.class, CALL_TIMEOUT));
  }

  @Override
  public CompletableFuture<Optional<String>> askToSave(long server, SaveRequest request) {
    return asEvent(
        node.rpc()
            .call(
                server,
                request.namespace(),
                CheckpointService.SAVE_FOR_A_SERVER,
                request,
                CheckpointCalls.Progress.class,
                CALL_TIMEOUT)
            .thenApply(
                progress ->
                    Optional.ofNullable(progress.checkpoint()).map(CheckpointCalls.Info::name)));
  }

  @Override
  public <T> CompletableFuture<T> onShard(int shard, Function<Shard, CompletableFuture<T>> work) {
    return asEvent(node.onShard(shard, work).thenCompose(outcome -> outcome));
  }

  @Override
  public <T> CompletableFuture<T> onFiles(Supplier<T> work) {
    try {
      return asEvent(CompletableFuture.supplyAsync(work, fileThreads));
    } catch (RejectedExecutionException stopped) {
      return asEvent(
          CompletableFuture.failedFuture(ErrorCode.RETRY.refusal("the server is stopping")));
    }
  }

  @Override
  public <T> CompletableFuture<T> onStore(Supplier<T> work) {
    return asEvent(storeCalls.run(work));
  }

  @Override
  public <T> CompletableFuture<T> onFilesGently(Supplier<T> work) {
    return onFiles(
        () -> {
          T result = work.get();
          LockSupport.parkNanos(GENTLE_REST_NANOS);
          return result;
        });
  }

  @Override
  public CheckpointFolder store(String namespace) {
    return folders.computeIfAbsent(namespace, store()::of);
  }

  @Override
  public List<String> storedNamespaces() {
    return store().namespaces();
  }

  private CheckpointFolder store() {
    if (folder == null) {
      throw ErrorCode.INVALID.refusal("it has no --checkpoint-dir; give every server the same one");
    }
    return folder;
  }

  @Override
  public void claimStore() {
    try {
      if (!claim().hold()) {
        throw ErrorCode.CONFLICT.refusal(
            "another running cluster owns %s; stop it, or use another --checkpoint-dir. If it has died, its claim lapses within %d s"
                .formatted(store().root(), StorageClaim.EXPIRY_MILLIS / 1_000));
      }
    } catch (IOException e) {
      throw FileFaults.cannot("claim", store().root(), e);
    }
  }

  /** Does no I/O, so a store that hangs cannot keep this node from stopping. */
  private synchronized StorageClaim claim() {
    String clusterId = node.handshaker().clusterId();
    if (node.settings().checkpointKeep() == 0) {
      throw ErrorCode.INVALID.refusal("this server only reads " + store().root());
    } else if (closed || clusterId == null) {
      throw ErrorCode.RETRY.refusal("the server is in no cluster");
    } else if (claim == null) {
      claim = StorageClaim.start(store().root(), clusterId, node.nodeId());
    }
    return claim;
  }

  /** Takes no lock, since {@link #close} keeps it while the store hangs. */
  @Nullable ClaimReport claimReport() {
    StorageClaim started = claim;
    return started == null ? null : started.report();
  }

  @Override
  public @Nullable RestoreStaging staging() {
    return staging;
  }

  /** Call it once the actor has stopped. */
  @Override
  public synchronized void close() {
    closed = true;
    fileThreads.shutdownNow();
    if (claim != null) {
      claim.close();
    }
  }
}
