package io.psnode.shards.shard;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.shards.load.KeySample;
import io.psnode.shards.load.ShardLoad;
import io.psnode.shards.load.StepWaits;
import io.psnode.shards.log.CopyLog;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.Replica;
import io.psnode.shards.replica.ReplicaHost;
import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Group;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.WriteFence;
import io.psnode.shards.store.RowStore;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One node's copy of one shard, if it has one. Its events are a committed state, a request, a
 * message from another copy, and a tick; they must come one at a time.
 */
public final class Shard implements AutoCloseable {
  private final NodeInfo node;
  private final int id;
  private final CopyLog log;
  private final ShardState state;
  private final Replica replica;
  private final ReplicatedStore store;
  private final SyncSteps steps;
  private final ShardLoad load;
  private final StepWaits stepWaits;
  private final StalePushes stalePushes = new StalePushes();
  private final RestoreMemory restoreMemory = new RestoreMemory();
  private final WriteHold hold = new WriteHold();
  private final ShardResult moved;
  private final DeferredRequests deferred = new DeferredRequests();

  // Made once, since deferred requests are looked at after every event.
  private final DeferredRequests.Gate gate = this::mayRunNow;
  private final Consumer<ShardRequest> runner = this::run;

  /** It starts to replay its log at the first tick. */
  public Shard(NodeInfo node, int id, Arena arena, CopyLog log, ReplicaHost host) {
    this.node = node;
    this.id = id;
    this.log = log;
    this.state = new ShardState(arena, id, node.policy().shards());
    this.replica = new Replica(node.id(), node.run().previous() != 0, id, state, log, host);
    this.store = new ReplicatedStore(id, state, replica);
    this.steps = new SyncSteps(id, state, store);
    this.load = new ShardLoad(node.policy().shards());
    this.stepWaits = new StepWaits(group -> state.nextStep(group.def()));
    this.moved =
        ShardResult.refused(ErrorCode.RETRY, "the primary of shard " + id + " has changed");
  }

  public void update(ClusterState cluster, long nowMillis) {
    // Any other state may show this copy as an earlier run left it, or not show it at all.
    if (cluster.placements().isEmpty() || !cluster.knowsRunOf(node)) {
      return;
    }
    store.setTime(nowMillis);
    store.update(cluster);
    if (cluster.placements().get(id).epoch() != replica.epoch()) {
      resign();
    }
    replica.place(cluster.placements().get(id));
    restoreMemory.update(
        cluster, id, cluster.placements().get(id).copyOn(node.id()) != null, rows());
    stalePushes.keepOnlyGroupsOf(cluster);
    runPending();
    if (replica.serving()) {
      steps.review();
      runPending();
    }
  }

  public void handle(ShardRequest request, long nowMillis) {
    store.setTime(nowMillis);
    long leaseMillis = replica.leaseMillis(nowMillis);
    if (!replica.leading()) {
      request.answer(notLeading(), 0);
    } else if (ReplicatedStore.readsPages(request)) {
      if (store.releaseForReopening(request)) {
        // Within one event, so a sync group gets its held step through, and not the one after it.
        runPending();
      }
      deferred.add(request, leaseMillis);
      runPending();
    } else if (!deferred.holdsOthers() && mayRun(request, leaseMillis, leaseMillis)) {
      run(request);
    } else {
      deferred.add(request, leaseMillis);
    }
  }

  public void receive(ReplicaMessage message, long nowMillis) {
    store.setTime(nowMillis);
    replica.receive(message);
    runPending();
  }

  /** The log has woken this shard. */
  public void logAdvanced(long nowMillis) {
    store.setTime(nowMillis);
    replica.logAdvanced();
    runPending();
  }

  /** Called every {@link Replica#TICK_MILLIS}. */
  public void tick(long nowMillis) {
    store.setTime(nowMillis);
    replica.tick(nowMillis);
    restoreMemory.tick(rows());
    rows().makeRoomForReplays();
    rows().readers().tick();
    hold.tick();
    load.tick(replica.leading(), nowMillis);
    stepWaits.tick(replica.leading() ? store.cluster().groups() : List.of(), nowMillis);
    if (replica.serving()) {
      if (!holdsWrites() && !hold.active()) {
        store.maintain();
      }
      steps.tick();
    }
    runPending();
  }

  /**
   * Runs the deferred requests that may now run, and answers committed ones. Call it after working
   * on {@link #rows} directly.
   */
  public void runPending() {
    if (replica.serving()) {
      store.followCatalog();
      if (!hold.active()) {
        deferAgain();
      }
      deferred.run(gate, runner);
      store.answerCommitted();
    }
  }

  /** What a hold has kept came before all that is deferred now. */
  private void deferAgain() {
    for (ShardRequest kept = hold.takeNewest(); kept != null; kept = hold.takeNewest()) {
      deferred.addFirst(kept, replica.leaseMillis(store.nowMillis()));
    }
  }

  private boolean mayRunNow(ShardRequest request, long arrivedMillis) {
    return mayRun(request, arrivedMillis, replica.leaseMillis(store.nowMillis()));
  }

  /**
   * An exception interrupted an event, so this copy may differ from the others and must be rebuilt.
   */
  public void damagedBy(RuntimeException bug) {
    if (replica.leading() && !replica.hasFollowers()) {
      // With no other copy, none can take over, and a restart might hit the same bug.
      replica.diverged();
      return;
    }
    replica.damaged("it failed with " + bug);
    resign();
  }

  /** Whether this copy is the primary, and level with its backups. */
  public boolean serving() {
    return replica.serving();
  }

  /** Whether the log is being replayed, so that {@link #rows} are incomplete. */
  public boolean loading() {
    return replica.loading();
  }

  /** For reading only. It is closed, and replaced, when this node's copy is dropped. */
  public RowStore rows() {
    return state.rows();
  }

  /** The keys of the last whole window; null if this copy was not the primary throughout. */
  public @Nullable KeySample recentKeys() {
    return load.lastWindow();
  }

  /** Empty on all shards but {@link StepWaits#SHARD}. */
  public List<StepWaits.Report> stepWaits() {
    return stepWaits.reports(store.cluster().groups());
  }

  /** The number of operations applied. Copies that agree on it agree on everything. */
  public long index() {
    return replica.index();
  }

  /** A hash of the rows and of the records of writes and steps. */
  public long fingerprint() {
    long ofRows =
        rows().tables().stream().mapToLong(table -> rows().digest(table.id()) + table.id()).sum();
    return 31 * ofRows + Arrays.hashCode(state.records()) + rows().previous().fingerprint();
  }

  /** Refuses with {@code retry} unless this copy has been given that version of the state. */
  public void requireVersion(long version) {
    if (store.cluster().version() < version) {
      throw ErrorCode.RETRY.refusal("shard " + id + " has not heard from the coordinator");
    }
  }

  /**
   * Sets memory aside for the staged tables, until they are published or dropped.
   *
   * @param freedIds tables that will be dropped before those are filled
   * @param shardBytes what they need in a copy of each shard
   */
  public void reserve(List<Integer> stagedIds, List<Integer> freedIds, List<Long> shardBytes) {
    stagedIds.forEach(restoreMemory::requireStaged);
    if (!stagedIds.isEmpty()) {
      rows().reserve(stagedIds, freedIds, shardBytes.get(id));
    }
  }

  /**
   * Refuses as full if so many more bytes of rows would make this server's disk stop all writes.
   */
  public void requireDiskRoom(long rowBytes) {
    if (!log.hasRoomFor(rowBytes)) {
      throw ErrorCode.FULL.refusal(
          "the data folder of %s has too little room for %d MiB more of rows, and their log"
              .formatted(node.describe(), (rowBytes >> 20) + 1));
    }
  }

  /**
   * Applies sections of staged tables at once, with no check for repeats, and completes when every
   * copy has them. The caller bounds how many are open.
   */
  public CompletableFuture<Void> load(List<ByteBuffer> sections) {
    requireServing();
    if (diskFailed() && !sections.isEmpty()) {
      // Calling the restore off may well be what gives the disk its room back.
      throw ErrorCode.FULL.refusal(node.describe() + " takes no writes: " + replica.diskFault());
    }
    sections.forEach(section -> restoreMemory.requireStaged(Section.table(section, 0)));
    try {
      sections.forEach(store::load);
    } catch (Refusal unapplied) {
      throw unapplied;
    } catch (RuntimeException bug) {
      damagedBy(bug);
      throw bug;
    }
    return whenCommitted();
  }

  /**
   * Completes when every copy has all that was applied so far, and fails if this one is deposed.
   */
  public CompletableFuture<Void> whenCommitted() {
    CompletableFuture<Void> safe = new CompletableFuture<>();
    store.whenSafe(
        retry -> {
          if (retry == null) {
            safe.complete(null);
          } else {
            safe.completeExceptionally(ErrorCode.RETRY.refusal(retry.message()));
          }
        });
    return safe;
  }

  /** Has the log synced, and returns the position that {@link #isSynced} is to be asked about. */
  public long requestSync() {
    log.requestSync();
    return replica.logPosition();
  }

  /** Whether this copy's log would outlive a power cut up to that position. */
  public boolean isSynced(long position) {
    if (diskFailed()) {
      throw ErrorCode.RETRY.refusal("its disk takes no writes: " + replica.diskFault());
    }
    return !log.durable() || log.synced() >= position;
  }

  /**
   * Stops a namespace's sync groups for a while, and tells the step that each would apply next, by
   * group id.
   */
  public Map<Integer, Long> stopSteps(String namespace) {
    requireServing();
    return steps.stop(namespace);
  }

  /**
   * Lets sync groups go on to the given steps, runs {@code cut} with the steps reached, and then
   * lets them go. If they cannot be reached in time, or this copy is deposed, {@code cut} runs
   * then.
   */
  public void cutAtSteps(Map<Integer, Long> targets, Consumer<Map<Integer, Long>> cut) {
    requireServing();
    steps.cutAt(targets, cut);
  }

  /** Refuses if a sync group that is still running has not come as far as its step. */
  public void requireSteps(Map<Integer, Long> targets) {
    steps.requireReached(targets);
  }

  /** Holds back a table's writes, other than sync steps, for up to a second. */
  public void holdWritesTo(int tableId) {
    requireServing();
    hold.begin(tableId);
  }

  /** Ends that hold, and returns whether this primary has let none of those writes through. */
  public boolean releaseWrites() {
    return hold.end();
  }

  @Override
  public void close() {
    resign();
    replica.close();
    state.rows().close();
  }

  private void requireServing() {
    if (!replica.serving()) {
      throw ErrorCode.RETRY.refusal(moved.message());
    }
  }

  private ShardResult notLeading() {
    Placement placement = replica.placement();
    if (placement.unreadable()) {
      return ShardResult.refused(
          ErrorCode.SHARD_LOST,
          "the files of every in-sync copy of shard "
              + id
              + " are damaged; repair them and restart the server, or run recover");
    }
    return placement.restarts().isEmpty() && !replica.loading()
        ? moved
        : ShardResult.refused(
            ErrorCode.RETRY, "shard " + id + " waits for its copies to be back after a restart");
  }

  /** A write to a failed disk is answered at once, so that it keeps no pull waiting behind it. */
  private boolean mayRun(ShardRequest request, long arrivedMillis, long leaseMillis) {
    return replica.serving()
        && (request.kind() == ShardRequest.Kind.READ
            ? replica.mayRead(arrivedMillis, leaseMillis)
            : !holdsWrites() || diskFailed());
  }

  private boolean diskFailed() {
    return !replica.diskFault().isEmpty();
  }

  private boolean holdsWrites() {
    return replica.backlogged() || state.rows().congested() || diskFailed();
  }

  /**
   * Answers even if serving throws, or the client would resend a half-applied write and apply it
   * again.
   */
  private void run(ShardRequest request) {
    if (hold.keeps(request)) {
      return;
    }
    try {
      load.add(request.in(), request.from(), request.to(), store.nowMillis());
      serve(request);
    } catch (RuntimeException bug) {
      request.answer(ShardResult.failed(bug), 0);
      throw bug;
    }
  }

  private void serve(ShardRequest request) {
    if (request.kind() != ShardRequest.Kind.READ && diskFailed()) {
      // Not a final refusal, which would have to be in the log before the client heard of it.
      String cause = node.describe() + " takes no writes: " + replica.diskFault();
      request.answer(ShardResult.refused(ErrorCode.RETRY, cause), 0);
      return;
    }
    if (request.kind() == ShardRequest.Kind.WRITE) {
      ShardResult earlier =
          state.writes().earlierResult(request.caller(), request.number(), store.nowMillis());
      store.answerWhenSafe(request, earlier != null ? earlier : write(request), 0);
      return;
    }
    if (ReplicatedStore.readsPages(request)) {
      store.readPages(request);
      return;
    }
    Group group;
    try {
      group = store.groupOf(request.caller());
    } catch (Refusal dropped) {
      request.answer(ShardResult.refused(dropped), 0);
      return;
    }
    if (group != null && group.def().sync()) {
      if (id == StepWaits.SHARD
          && request.kind() == ShardRequest.Kind.STEP
          && request.lastPiece()) {
        stepWaits.ended(group, request.caller().rank(), request.number(), store.nowMillis());
      }
      steps.receive(group, request);
    } else if (request.kind() == ShardRequest.Kind.STEP) {
      request.answer(
          ShardResult.refused(ErrorCode.INVALID, "only members of a sync group send steps"), 0);
    } else {
      if (group != null) {
        stalePushes.pulled(group, request.caller().rank());
      }
      request.answer(store.read(request), 0);
    }
  }

  private ShardResult write(ShardRequest request) {
    if (WriteFence.isUp(store.cluster())) {
      return ShardResult.refused(ErrorCode.RETRY, WriteFence.REASON);
    }
    hold.noteRun(request);
    Caller caller = request.caller();
    ShardResult declined;
    try {
      Group group = store.groupOf(caller);
      declined = group == null || stalePushes.admit(group, request) ? null : ShardResult.DISCARDED;
    } catch (Refusal dropped) {
      declined = ShardResult.refused(dropped);
    }
    return declined != null
        ? store.decline(caller.client(), request.number(), caller.floor(), declined)
        : store.write(
            ReplicatedOperation.Kind.WRITE,
            caller.client(),
            request.number(),
            caller.floor(),
            request.in(),
            request.from(),
            request.to());
  }

  private void resign() {
    replica.resign();
    steps.resign(moved);
    // Answer WAITING, since RETRY promises that nothing was applied, and the next primary may hold
    // these writes.
    store.resign(ShardResult.refused(ErrorCode.WAITING, moved.message()));
    stalePushes.clear();
    hold.end();
    deferAgain();
    rows().readers().endExports();
    deferred.run((request, arrivedMillis) -> true, request -> request.answer(moved, 0));
  }
}
