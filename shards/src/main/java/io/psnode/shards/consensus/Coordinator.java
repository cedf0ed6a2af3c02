package io.psnode.shards.consensus;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.consensus.ControlMessage.Presence;
import io.psnode.shards.consensus.ControlMessage.Report;
import io.psnode.shards.placement.Planner;
import io.psnode.shards.placement.RecoveryPlan;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.QueueProgress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The one writer of the {@link ClusterState}: it decides who votes and where shards live, and
 * commits the changes given to {@link #decide}. Changes collect in a draft while one proposal is
 * under way, and nobody learns of them before they are committed.
 */
public final class Coordinator {
  public static final int TICK_MILLIS = 200;

  private static final int MAX_WAITING = 16_384;

  /** A node announces itself to its coordinator at every tick, or at the {@link IdlePace}. */
  private static final int OVERDUE_TICKS = IdlePace.IDLE_PERIOD_TICKS + 3;

  private final Proposer proposer;
  private final Planner planner = new Planner();
  private final Map<Long, Long> lastHeardTicks = new HashMap<>();
  private final IdlePace planning = new IdlePace();
  private long ticks;
  private ClusterMembers members = ClusterMembers.NONE;
  private @Nullable ClusterState draft;
  private List<CompletableFuture<Long>> awaitingDraft = new ArrayList<>();
  private List<CompletableFuture<Long>> awaitingProposal = new ArrayList<>();
  private long nowMillis;
  private boolean collecting;

  /** Make one for each run of a node: a second would use the ballots of the first again. */
  public Coordinator(long self, long run, ControlLink link) {
    this.proposer = new Proposer(self, run, link);
  }

  /** Call it before the first event of a term of office, with the highest ballot that is known. */
  public void takeOver(Ballot highest) {
    proposer.outbid(highest);
  }

  public void members(ClusterMembers now, long timeMillis) {
    nowMillis = timeMillis;
    members = now;
    proposer.members(now);
    planner.members(now);
    if (proposer.stuck()) {
      stepDown(); // Others may go on meanwhile, so what it has committed must not pass for current.
    }
    lastHeardTicks.keySet().retainAll(now.present());
    if (draft == null) {
      proposer.repeat();
    }
    contactSilentMembers();
    advance(true);
  }

  public void tick(long timeMillis) {
    nowMillis = timeMillis;
    ticks++;
    proposer.repeat();
    contactSilentMembers();
    advance(
        planning.isDue(List.of(committedVersion(), members)) || !members.unreachable().isEmpty());
  }

  public void receive(long from, ControlMessage.ToCoordinator message, long timeMillis) {
    nowMillis = timeMillis;
    ClusterState before = draft;
    boolean lastArrived = false;
    if (message instanceof Presence presence) {
      lastHeardTicks.put(from, ticks);
      ClusterState committed = proposer.committed();
      if (committed != null && presence.version() < committed.version()) {
        proposer.tellCommitted(from);
      }
      if (draft != null && !members.gone(from)) {
        boolean awaited = !planner.hasHeardAll(members);
        draft = planner.register(draft, presence.node(), nowMillis);
        lastArrived = awaited && planner.hasHeardAll(members);
      }
    } else if (message instanceof Report report) {
      if (draft != null) {
        draft = planner.applyReport(draft, report.report(), members, nowMillis);
      }
    } else {
      proposer.receive(from, message);
    }
    advance(lastArrived || before == null || !before.equals(draft));
  }

  /**
   * The newest decisions, committed or not; null while this coordinator is without a quorum's
   * promise.
   */
  public @Nullable ClusterState draft() {
    return draft;
  }

  public long committedVersion() {
    ClusterState committed = proposer.committed();
    return committed == null ? 0 : committed.version();
  }

  /**
   * What going on without the absent nodes would cost. Null until every member that is here has
   * said what it knows; ask again.
   */
  public @Nullable RecoveryPlan planRecovery() {
    ClusterState known = recoverable();
    return known == null ? null : RecoveryPlan.of(known, members, draft != null);
  }

  /**
   * Carries out a plan that an operator has agreed to, unless it is out of date. It has been
   * committed once {@link #planRecovery} finds nothing more to do.
   */
  public void recover(RecoveryPlan agreed) {
    ClusterState known = recoverable();
    if (known == null) {
      throw ErrorCode.RETRY.refusal("the coordinator has not heard from every member yet");
    }
    if (!agreed.equals(RecoveryPlan.of(known, members, draft != null))) {
      throw ErrorCode.CONFLICT.refusal("the cluster has changed meanwhile; run recover again");
    }
    ClusterState recovered = known.edit(next -> agreed.apply(next, nowMillis));
    if (draft == null) {
      proposer.overrule(recovered.edit(next -> VoterChanges.replaceAll(next, members)));
    } else {
      draft = recovered;
      advance(true);
    }
  }

  private @Nullable ClusterState recoverable() {
    if (proposer.stuck()) {
      stepDown(); // Only a new round of promises tells what the other members hold.
    }
    return draft != null ? draft : proposer.newestWithoutQuorum();
  }

  /** A committed decision: what {@code decide} returned, and the version that holds it. */
  public record Decided<T>(T value, long version) {}

  /**
   * Changes the state, unless {@code change} throws. The result completes once the change, and all
   * that it saw, is committed; or with a {@code retry} refusal, after which it may or may not be.
   */
  public <T> CompletableFuture<Decided<T>> decide(Function<ClusterState.Draft, T> change) {
    if (draft == null || awaitingDraft.size() >= MAX_WAITING) {
      throw ErrorCode.RETRY.refusal("the coordinator is waiting for a quorum of the voters");
    }
    ClusterState.Draft edited = new ClusterState.Draft(draft);
    T value = change.apply(edited);
    draft = StateSize.checkGrowth(draft, edited.build());
    CompletableFuture<Long> done = new CompletableFuture<>();
    awaitingDraft.add(done);
    if (!collecting) {
      // A shard that the change has given up starts anew in the same commit, for later tables.
      advance(draft.placements().stream().anyMatch(shard -> shard.primary() == null));
    }
    return done.thenApply(version -> new Decided<>(value, version));
  }

  /**
   * Lets the calls of {@link #decide} that {@code decisions} makes share one proposal. The first
   * would otherwise be proposed alone, and the others would wait for its round to end.
   */
  public <T> T inOneRound(Supplier<T> decisions) {
    collecting = true;
    try {
      return decisions.get();
    } finally {
      collecting = false;
      advance(false);
    }
  }

  /**
   * Silent members have just joined and know no coordinator, or follow another one that may be
   * gone.
   */
  private void contactSilentMembers() {
    for (long node : new TreeSet<>(members.present())) {
      Long heard = lastHeardTicks.get(node);
      if (heard == null || ticks - heard >= OVERDUE_TICKS) {
        proposer.introduce(node);
      }
    }
  }

  private void advance(boolean replan) {
    ClusterState committed = proposer.committed();
    if (committed == null) {
      failUndecided();
      return;
    }
    if (draft == null) {
      draft = committed;
    }
    // Plan only with a healthy quorum. A coordinator that is cut off would otherwise fail over all
    // other nodes, and commit that once the network heals.
    if (replan && proposer.healthyQuorum()) {
      draft = planner.plan(draft, members, nowMillis);
    }
    if (!proposer.idle()) {
      return;
    }
    List<CompletableFuture<Long>> done = awaitingProposal;
    awaitingProposal = awaitingDraft;
    awaitingDraft = new ArrayList<>();
    draft =
        draft.edit(
            next -> {
              VoterChanges.apply(next, members);
              next.formerVoters =
                  next.voters.equals(committed.voters()) ? List.of() : committed.voters();
            });
    if (draft.equals(committed)) {
      done.addAll(awaitingProposal);
      awaitingProposal = new ArrayList<>();
    } else {
      draft = propose(committed, draft);
    }
    done.forEach(waiter -> waiter.complete(committed.version()));
  }

  private ClusterState propose(ClusterState committed, ClusterState decided) {
    ClusterState next = decided.edit(edited -> edited.queueRevision++);
    QueueProgress progress = QueueProgress.between(committed, next);
    if (progress != null) {
      proposer.propose(next, progress);
    } else {
      next = decided.edit(edited -> edited.version++);
      proposer.propose(next);
    }
    return next;
  }

  /** Stops coordinating. Any later event makes it try again, under a new ballot. */
  public void stepDown() {
    proposer.resign();
    planner.members(ClusterMembers.NONE); // Any node may restart before this one leads again.
    failUndecided();
  }

  /**
   * Fails the uncommitted decisions with {@code retry}. The next coordinator may still find and
   * commit some of them.
   */
  private void failUndecided() {
    List<CompletableFuture<Long>> undecided = awaitingProposal;
    undecided.addAll(awaitingDraft);
    draft = null;
    awaitingProposal = new ArrayList<>();
    awaitingDraft = new ArrayList<>();
    undecided.forEach(
        waiter ->
            waiter.completeExceptionally(ErrorCode.RETRY.refusal("the coordinator has changed")));
  }
}
