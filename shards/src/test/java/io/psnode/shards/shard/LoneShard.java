package io.psnode.shards.shard;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.api.internal.changes.PageRequest;
import io.psnode.shards.groups.Groups;
import io.psnode.shards.log.CopyLog;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.ReplicaHost;
import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.NodeRun;
import io.psnode.shards.state.Policy;
import io.psnode.shards.store.Requests;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** A shard without backups, and a group that trains its tables from 0 by SGD at rate 1. */
public final class LoneShard implements ReplicaHost {
  static final TableDef NARROW = table(101, 1);
  static final TableDef WIDE = table(102, 3);
  static final long WAIT_MILLIS = 1_000;

  /** A request, and the answers that it has had. */
  public record Call(
      Caller caller,
      Kind kind,
      long number,
      int piece,
      boolean lastPiece,
      ByteBuffer in,
      ByteBuffer out,
      List<ShardResult> answers)
      implements ShardRequest {
    @Override
    public int from() {
      return 0;
    }

    @Override
    public int to() {
      return in.limit();
    }

    @Override
    public int outAt() {
      return 0;
    }

    @Override
    public boolean mustAnswerNow() {
      return false;
    }

    @Override
    public void answer(ShardResult verdict, long value) {
      answers.add(verdict);
    }
  }

  static final NodeInfo NODE =
      new NodeInfo(
          1,
          NodeRun.ONLY,
          "h:1",
          "h",
          "",
          "",
          true,
          false,
          new Policy(1, 1, 1, 0, false, 0),
          false,
          "");

  final Shard shard = new Shard(NODE, 0, new Arena(1 << 20), CopyLog.EPHEMERAL, this);
  final int groupId;
  long client = 1;
  private ClusterState state = ClusterState.UNKNOWN;
  private long nextSequence;

  LoneShard(GroupDef group) {
    decide(
        draft -> {
          draft.nodes.add(NODE);
          draft.placements.add(Placement.NOWHERE.startingEmptyOn(List.of(new Copy(1, 1))));
          draft.catalog = draft.catalog.withTables(List.of(NARROW, WIDE));
          for (int rank = 0; rank < group.size(); rank++) {
            Groups.join(draft, group, rank, rank + 1L, 0, 0);
          }
        });
    groupId = state.groups().get(0).def().id();
  }

  void drop(int rank) {
    decide(draft -> Groups.leave(draft, groupId, rank, rank + 1L, 0, false, 0));
  }

  /** Sends a whole step: a gradient for key 0 of the narrow table. */
  Call step(int rank, long step, float gradient) {
    return piece(rank, step, 0, true, Requests.push(NARROW, gradient, 0));
  }

  Call piece(int rank, long step, int piece, boolean last, ByteBuffer sections) {
    return send(rank, ShardRequest.Kind.STEP, step, piece, last, sections);
  }

  Call push(int rank, float gradient) {
    return send(
        rank,
        ShardRequest.Kind.WRITE,
        nextSequence++,
        0,
        false,
        Requests.push(NARROW, gradient, 0));
  }

  Call pull(int rank, long step) {
    ByteBuffer section = Requests.section(NARROW, Section.PULL, new long[] {0});
    return send(rank, ShardRequest.Kind.READ, step, 0, false, section);
  }

  /** Opens an export of the narrow table, and returns the step that its snapshot comes before. */
  long openExport(long id) {
    long[] words = {id, PageRequest.OPEN, 0, groupId};
    PageRequest open = new PageRequest(NARROW, 0, Section.EXPORT, 0, words);
    ByteBuffer in = ByteBuffer.allocate(open.requestBytes()).order(ByteOrder.LITTLE_ENDIAN);
    open.writeTo(in, 0);
    ByteBuffer out = ByteBuffer.allocate(open.replyBytes()).order(ByteOrder.LITTLE_ENDIAN);
    Caller reader = new Caller(client, 0, 0, 0, 0, 0, 0);
    shard.handle(
        new Call(reader, ShardRequest.Kind.READ, 0, 0, false, in, out, new ArrayList<>()), 0);
    return ChangePage.read(open, out, 0).step();
  }

  float weight() {
    return Requests.pull(shard.rows(), NARROW, 0)[0];
  }

  private Call send(
      int rank, ShardRequest.Kind kind, long number, int piece, boolean last, ByteBuffer sections) {
    Caller caller = new Caller(client, 0, 0, groupId, rank, rank + 1L, WAIT_MILLIS);
    ByteBuffer out = ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    Call call = new Call(caller, kind, number, piece, last, sections, out, new ArrayList<>());
    shard.handle(call, 0);
    return call;
  }

  void decide(Consumer<ClusterState.Draft> change) {
    state = state.edit(change);
    shard.update(state, 0);
  }

  private static TableDef table(int id, int dim) {
    return Requests.table(
        id, TableSpec.sparse("t" + id, dim).optimizer(Optimizer.sgd(1)).init(Initializer.zeros()));
  }

  @Override
  public void send(long node, ReplicaMessage message) {
    throw new AssertionError("a lone shard sent " + message);
  }

  @Override
  public long monotonicMillis() {
    return 0;
  }

  @Override
  public void wakeAfter(int shard, long delayMillis) {}

  @Override
  public void report(CopyReport report) {
    throw new AssertionError("a lone shard reported " + report);
  }
}
