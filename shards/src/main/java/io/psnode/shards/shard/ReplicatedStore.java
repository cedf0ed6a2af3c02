package io.psnode.shards.shard;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.api.internal.changes.PageRequest;
import io.psnode.shards.groups.Groups;
import io.psnode.shards.replica.Replica;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Group;
import io.psnode.shards.store.PreviousWeights;
import io.psnode.shards.store.RowStore;
import io.psnode.shards.table.SyncStep;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The primary's read and write path. It applies a write to the local rows, replicates it, and
 * answers once every in-sync copy has it.
 */
final class ReplicatedStore {
  private record Pending(long index, Consumer<@Nullable ShardResult> then) {}

  private final int shard;
  private final ShardState state;
  private final Replica replica;
  private final ArrayDeque<Pending> pending = new ArrayDeque<>();
  private ClusterState cluster = ClusterState.UNKNOWN;
  private int lostBelowId;
  private long catalogRevision = -1;
  private long nowMillis;

  ReplicatedStore(int shard, ShardState state, Replica replica) {
    this.shard = shard;
    this.state = state;
    this.replica = replica;
  }

  void update(ClusterState newest) {
    cluster = newest;
    lostBelowId = newest.placements().get(shard).lostBelowId();
  }

  ClusterState cluster() {
    return cluster;
  }

  void setTime(long millis) {
    nowMillis = millis;
  }

  long nowMillis() {
    return nowMillis;
  }

  /**
   * The caller's group, or null if it names none. Refuses a caller that no longer holds its rank.
   */
  @Nullable Group groupOf(Caller caller) {
    if (caller.group() == 0) {
      return null;
    }
    Group group = cluster.group(caller.group());
    if (group == null) {
      throw ErrorCode.DROPPED.refusal("this member's group has ended; join it again");
    }
    Group.Seat seat = group.seat(caller.rank(), caller.member());
    if (seat == null || seat.state() == Group.State.DROPPED) {
      throw ErrorCode.DROPPED.refusal(Groups.droppedMessage(group, caller.rank()));
    }
    if (group.def().sync() && caller.group() < lostBelowId) {
      throw lost("the step of group '" + group.def().name() + "'");
    }
    return group;
  }

  ShardResult read(ShardRequest request) {
    try {
      requireNotLost(request.in(), request.from(), request.to());
      PreviousWeights previous = state.rows().previous();
      int group = request.caller().group();
      if (previous.holds(group, request.number())) {
        previous.read(
            group, request.in(), request.from(), request.to(), request.out(), request.outAt());
      } else {
        state
            .rows()
            .read(request.in(), request.from(), request.to(), request.out(), request.outAt());
      }
      return ShardResult.DONE;
    } catch (Refusal refusal) {
      return explain(refusal, request.in(), request.from(), request.to());
    }
  }

  /** Whether the request has a section of a change stream or an export. */
  static boolean readsPages(ShardRequest request) {
    if (request.kind() != ShardRequest.Kind.READ) {
      return false;
    }
    ByteBuffer in = request.in();
    for (int at = request.from(); at < request.to(); at += (int) Section.requestBytes(in, at)) {
      if (Section.isPage(Section.op(in, at))) {
        return true;
      }
    }
    return false;
  }

  /**
   * A reader keeps what it gets, so the answer waits until no failover can undo the writes that it
   * shows, or give their ticks to other writes.
   */
  void readPages(ShardRequest request) {
    ShardResult result = read(request);
    if (result.applied() && isExport(request, PageRequest.OPEN)) {
      long lastWriter = request.out().getLong(request.outAt() + Long.BYTES);
      long group = Math.max(lastWriter, PageRequest.word(request.in(), request.from(), 3));
      request.out().putLong(request.outAt() + Long.BYTES, group);
      tellStep(request, group);
    } else if (result.applied() && isExport(request, PageRequest.RESUME)) {
      tellStep(request, PageRequest.word(request.in(), request.from(), 2));
    }
    answerWhenSafe(request, result, 0);
  }

  /** If the request opens an export that holds writes back, ends that hold and returns true. */
  boolean releaseForReopening(ShardRequest request) {
    return isExport(request, PageRequest.OPEN)
        && state.rows().readers().release(PageRequest.word(request.in(), request.from(), 0));
  }

  private static boolean isExport(ShardRequest request, long kind) {
    return Section.op(request.in(), request.from()) == Section.EXPORT
        && PageRequest.word(request.in(), request.from(), 1) == kind;
  }

  private void tellStep(ShardRequest request, long groupId) {
    Group group = cluster.group((int) groupId);
    ByteBuffer out = request.out();
    out.putLong(request.outAt() + ChangePage.STEP, group == null ? 0 : state.nextStep(group.def()));
    if (group != null && group.anyActive()) {
      int flagsAt = request.outAt() + ChangePage.FLAGS;
      out.putInt(flagsAt, out.getInt(flagsAt) | ChangePage.GROUP_RUNNING);
    }
  }

  /** Validates these sections as a write would, without applying them or checking for memory. */
  ShardResult check(ByteBuffer in, int from, int to) {
    try {
      requireNotLost(in, from, to);
      state.rows().check(in, from, to);
      return ShardResult.DONE;
    } catch (Refusal refusal) {
      return explain(refusal, in, from, to);
    }
  }

  /**
   * Applies and replicates sections. A refusal is recorded for a client's write, but not for a sync
   * step, which may be sent again.
   */
  ShardResult write(
      ReplicatedOperation.Kind kind,
      long subject,
      long number,
      long floor,
      ByteBuffer in,
      int from,
      int to) {
    byte[] decisions;
    try {
      requireNotLost(in, from, to);
      state.rows().backupsFull(replica.backupsFull());
      RowStore rows = state.rows();
      decisions =
          ReplicatedOperation.keepsPreviousWeights(kind, floor)
              ? rows.previous()
                  .keepDuring(
                      (int) subject,
                      number,
                      in,
                      from,
                      to,
                      () -> rows.write(in, from, to, nowMillis))
              : rows.write(in, from, to, nowMillis);
    } catch (Refusal refusal) {
      ShardResult result = explain(refusal, in, from, to);
      // A write that is to be sent again must not be remembered as refused.
      return kind == ReplicatedOperation.Kind.STEP || result.refusal() == ErrorCode.RETRY
          ? result
          : decline(subject, number, floor, result);
    }
    if (kind == ReplicatedOperation.Kind.STEP) {
      state.rows().noteSyncStep(in, from, to, new SyncStep((int) subject, number));
    }
    ShardResult result = ShardResult.done(state.rows().overflowed());
    state.remember(kind, subject, number, floor, result, nowMillis);
    replicate(kind, subject, number, floor, result, decisions, in, from, to);
    return result;
  }

  /** Applies and replicates a section of a restore, or throws its refusal. */
  void load(ByteBuffer section) {
    state.rows().load(section);
    replicate(
        ReplicatedOperation.Kind.LOAD,
        0,
        0,
        0,
        ShardResult.DONE,
        ReplicatedOperation.NO_DECISIONS,
        section,
        0,
        section.limit());
  }

  private void replicate(
      ReplicatedOperation.Kind kind,
      long subject,
      long number,
      long floor,
      ShardResult result,
      byte[] decisions,
      ByteBuffer in,
      int from,
      int to) {
    if (!replica.keepsOperations()) {
      replica.append(ReplicatedOperation.NO_DECISIONS, ReplicatedOperation.NO_SECTIONS);
      return;
    }
    ByteBuffer sections = in.slice(from, to - from);
    append(
        new ReplicatedOperation(
            kind, subject, number, floor, nowMillis, result, decisions, sections));
  }

  /**
   * Records and replicates a write's refusal. Otherwise a late duplicate could apply a write that
   * its client was told had failed.
   */
  ShardResult decline(long client, long sequence, long floor, ShardResult result) {
    run(
        new ReplicatedOperation(
            ReplicatedOperation.Kind.WRITE,
            client,
            sequence,
            floor,
            nowMillis,
            result,
            ReplicatedOperation.NO_DECISIONS,
            ReplicatedOperation.NO_SECTIONS));
    return result;
  }

  void maintain() {
    byte[] decisions = state.rows().maintain(nowMillis);
    if (decisions != null) {
      append(ReplicatedOperation.of(ReplicatedOperation.Kind.MAINTAIN, 0, decisions));
    }
    for (int group : List.copyOf(state.steps().keySet())) {
      Group known = cluster.group(group);
      if (known == null) {
        run(
            ReplicatedOperation.of(
                ReplicatedOperation.Kind.FORGET_GROUP, group, ReplicatedOperation.NO_DECISIONS));
      } else if (state.rows().previous().holds(group) && known.finished()) {
        run(ReplicatedOperation.forgettingPreviousWeights(group));
      }
    }
  }

  /**
   * Applies changes of the catalog as replicated operations, so that every copy sees them between
   * the same two pushes.
   */
  void followCatalog() {
    if (catalogRevision == cluster.catalog().revision()) {
      return;
    }
    catalogRevision = cluster.catalog().revision();
    for (TableDef held : state.rows().tables()) {
      TableDef renumbered = cluster.catalog().successorOf(held.id());
      if (renumbered != null) {
        run(ShardState.renumbering(held.id(), renumbered));
      }
    }
    Map<Integer, TableDef> surplus = new HashMap<>();
    state.rows().tables().forEach(table -> surplus.put(table.id(), table));
    for (TableDef table : cluster.catalog().stored()) {
      if (!table.equals(surplus.remove(table.id()))) {
        define(table);
      }
    }
    surplus
        .keySet()
        .forEach(
            id ->
                run(
                    ReplicatedOperation.of(
                        ReplicatedOperation.Kind.DROP, id, ReplicatedOperation.NO_DECISIONS)));
  }

  /**
   * Encodes the table as JSON only for a log or a follower, since the table's first push waits for
   * this in every shard.
   */
  private void define(TableDef table) {
    state.rows().define(table);
    replica.append(
        replica.keepsOperations()
            ? ShardState.defining(table).head()
            : ReplicatedOperation.NO_DECISIONS,
        ReplicatedOperation.NO_SECTIONS);
  }

  /** Answers once every in-sync copy holds all that has been applied so far. */
  void answerWhenSafe(ShardRequest request, ShardResult result, long value) {
    if (replica.commit() == replica.index()) {
      request.answer(result, value);
    } else {
      whenSafe(instead -> request.answer(instead == null ? result : instead, value));
    }
  }

  /** {@code then} gets null, or what to answer instead if this copy stops being primary first. */
  void whenSafe(Consumer<@Nullable ShardResult> then) {
    pending.add(new Pending(replica.index(), then));
  }

  void answerCommitted() {
    while (!pending.isEmpty() && pending.element().index() <= replica.commit()) {
      pending.remove().then().accept(null);
    }
  }

  void resign(ShardResult instead) {
    catalogRevision = -1;
    while (!pending.isEmpty()) {
      pending.remove().then().accept(instead);
    }
  }

  private void run(ReplicatedOperation operation) {
    state.apply(operation);
    append(operation);
  }

  private void append(ReplicatedOperation operation) {
    replica.append(operation.head(), operation.sections());
  }

  private void requireNotLost(ByteBuffer in, int from, int to) {
    for (int at = from; lostBelowId > 0 && at < to; at += (int) Section.requestBytes(in, at)) {
      int id = Section.table(in, at);
      for (int i = 0; id < lostBelowId && i < cluster.catalog().tables().size(); i++) {
        TableDef table = cluster.catalog().tables().get(i);
        if (table.id() == id) {
          throw lost("its rows of table '" + table.name() + "'");
        }
      }
    }
  }

  private Refusal lost(String what) {
    return ErrorCode.SHARD_LOST.refusal(
        "every copy of shard "
            + shard
            + " was lost, and with them "
            + what
            + "; restore a checkpoint, or drop the table");
  }

  private ShardResult explain(Refusal refusal, ByteBuffer in, int from, int to) {
    for (int at = from;
        refusal.code() == ErrorCode.NOT_FOUND && at < to;
        at += (int) Section.requestBytes(in, at)) {
      if (cluster.catalog().freed().contains(Section.table(in, at))) {
        return ShardResult.refused(
            ErrorCode.RETRY, "the table is being restored from a checkpoint");
      } else if (cluster.catalog().rolledBack().contains(Section.table(in, at))) {
        return ShardResult.refused(
            ErrorCode.ROLLED_BACK,
            "the table was rolled back after this call began, by a restore or after a loss of writes;"
                + " status lists the event");
      }
    }
    return ShardResult.refused(refusal);
  }
}
