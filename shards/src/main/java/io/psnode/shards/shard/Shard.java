package io.psnode.shards.shard;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.cluster.ClusterState;
import io.psnode.shards.cluster.Group;
import io.psnode.shards.replica.Replica;
import io.psnode.shards.replica.ReplicaHost;
import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.shards.storage.Arena;
import io.psnode.shards.storage.RowStore;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * One node's copy of one shard, if it has one. Its events are a committed state, a request, a
 * message from another copy, and a tick; they must come one at a time.
 */
public final class Shard implements AutoCloseable {
  private final int id;
  private final ShardState state;
  private final Replica replica;
  private final Ledger ledger;
  private final SyncSteps steps;
  private final StalePushes stalePushes = new StalePushes();
  private final Verdict moved;

  /** Requests that wait, in order, for levelling to end or for a backlog to shrink. */
  private final ArrayDeque<Request> deferred = new ArrayDeque<>();

  public Shard(long node, int id, int shardCount, Arena arena, ReplicaHost host) {
    this.id = id;
    this.state = new ShardState(arena, id, shardCount);
    this.replica = new Replica(node, id, state, host);
    this.ledger = new Ledger(id, state, replica);
    this.steps = new SyncSteps(id, state, ledger);
    this.moved = Verdict.refused(ErrorCode.RETRY, "the primary of shard " + id + " has changed");
  }

  public void update(ClusterState cluster, long nowMillis) {
    ledger.setTime(nowMillis);
    ledger.update(cluster);
    if (cluster.placements().get(id).epoch() != replica.epoch()) {
      resign();
    }
    replica.place(cluster.placements().get(id));
    stalePushes.keepOnlyGroupsOf(cluster);
    settle();
    if (replica.serving()) {
      steps.review();
      settle();
    }
  }

  public void handle(Request request, long nowMillis) {
    ledger.setTime(nowMillis);
    if (!replica.leading()) {
      request.answer(moved, 0);
    } else if (deferred.isEmpty() && mayRun(request)) {
      run(request);
    } else {
      deferred.add(request);
    }
  }

  public void receive(ReplicaMessage message, long nowMillis) {
    ledger.setTime(nowMillis);
    replica.receive(message);
    settle();
  }

  /** Called every {@link Replica#TICK_MILLIS}. */
  public void tick(long nowMillis) {
    ledger.setTime(nowMillis);
    replica.tick();
    if (replica.serving()) {
      if (!holdsWrites()) {
        ledger.maintain();
      }
      steps.tick();
    }
    settle();
  }

  /** Runs whatever has become possible. Call it after working on {@link #rows} directly. */
  public void settle() {
    if (replica.serving()) {
      ledger.followCatalog();
      while (!deferred.isEmpty() && mayRun(deferred.element())) {
        run(deferred.remove());
      }
      ledger.answerCommitted();
    }
  }

  /** An event broke off half way, so this copy may differ from the others and must be rebuilt. */
  public void damagedBy(RuntimeException bug) {
    if (replica.leading() && !replica.hasFollowers()) {
      return; // Nothing can differ or take over, and starting anew might only meet the bug again.
    }
    replica.damaged("it failed with " + bug);
    resign();
  }

  /** Whether this copy is the primary, and level with its backups. */
  public boolean serving() {
    return replica.serving();
  }

  /** For reading only. It is closed, and replaced, when this node's copy is dropped. */
  public RowStore rows() {
    return state.rows();
  }

  /** The number of operations applied. Copies that agree on it agree on everything. */
  public long index() {
    return replica.index();
  }

  /** A hash of the rows and of the records of writes and steps. */
  public long fingerprint() {
    long ofRows =
        rows().tables().stream().mapToLong(table -> rows().digest(table.id()) + table.id()).sum();
    return 31 * ofRows + Arrays.hashCode(state.records());
  }

  /**
   * Applies sections of the server's own at once, with no check for repeats, and completes when
   * every copy has them. The caller bounds how many are open.
   */
  public CompletableFuture<Void> load(List<ByteBuffer> sections) {
    requireServing();
    try {
      sections.forEach(ledger::load);
    } catch (Refusal unapplied) {
      throw unapplied;
    } catch (RuntimeException bug) {
      damagedBy(bug);
      throw bug;
    }
    CompletableFuture<Void> safe = new CompletableFuture<>();
    ledger.whenSafe(
        retry -> {
          if (retry == null) {
            safe.complete(null);
          } else {
            safe.completeExceptionally(ErrorCode.RETRY.refusal(retry.message()));
          }
        });
    return safe;
  }

  /**
   * Stops sync groups for up to 10 s, and tells the step that each would apply next, by group id.
   */
  public Map<Integer, Long> stopSteps() {
    requireServing();
    return steps.stop();
  }

  /**
   * Lets sync groups go on to the given steps, runs {@code cut} with the steps reached, and then
   * lets them go. If they cannot be reached in 10 s, or this copy is deposed, {@code cut} runs
   * then.
   */
  public void cutAtSteps(Map<Integer, Long> targets, Consumer<Map<Integer, Long>> cut) {
    requireServing();
    steps.cutAt(targets, cut);
  }

  @Override
  public void close() {
    resign();
    state.rows().close();
  }

  private void requireServing() {
    if (!replica.serving()) {
      throw ErrorCode.RETRY.refusal(moved.message());
    }
  }

  private boolean mayRun(Request request) {
    return replica.serving() && (request.kind() == Request.Kind.READ || !holdsWrites());
  }

  private boolean holdsWrites() {
    return replica.backlogged() || state.rows().congested();
  }

  /** Left unanswered, a half-applied write would be sent and applied again. */
  private void run(Request request) {
    try {
      serve(request);
    } catch (RuntimeException bug) {
      request.answer(Verdict.failed(bug), 0);
      throw bug;
    }
  }

  private void serve(Request request) {
    if (request.kind() == Request.Kind.WRITE) {
      Verdict earlier =
          state.writes().judge(request.caller(), request.number(), ledger.nowMillis());
      ledger.answerWhenSafe(request, earlier != null ? earlier : write(request), 0);
      return;
    }
    Group group;
    try {
      group = ledger.groupOf(request.caller());
    } catch (Refusal dropped) {
      request.answer(Verdict.refused(dropped), 0);
      return;
    }
    if (group != null && group.def().sync()) {
      steps.receive(group, request);
    } else if (request.kind() == Request.Kind.STEP) {
      request.answer(
          Verdict.refused(ErrorCode.INVALID, "only members of a sync group send steps"), 0);
    } else {
      if (group != null) {
        stalePushes.pulled(group, request.caller().rank());
      }
      request.answer(ledger.read(request), 0);
    }
  }

  private Verdict write(Request request) {
    Caller caller = request.caller();
    Verdict declined;
    try {
      Group group = ledger.groupOf(caller);
      declined = group == null || stalePushes.admit(group, request) ? null : Verdict.DISCARDED;
    } catch (Refusal dropped) {
      declined = Verdict.refused(dropped);
    }
    return declined != null
        ? ledger.decline(caller.client(), request.number(), caller.floor(), declined)
        : ledger.write(
            Operation.Kind.WRITE,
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
    // Not a retry, which would promise that nothing was applied: the next primary may have these.
    ledger.resign(Verdict.refused(ErrorCode.WAITING, moved.message()));
    stalePushes.clear();
    while (!deferred.isEmpty()) {
      deferred.remove().answer(moved, 0);
    }
  }
}
