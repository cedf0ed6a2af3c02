package io.psnode.client.internal;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.client.Checkpoints;
import io.psnode.client.ConnectOptions;
import io.psnode.client.DenseTensor;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.transport.Calls;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** The {@link PsClient}, and the way for other modules to make any call of the protocol. */
public final class Client implements PsClient {
  final EventLoop loop;
  final RowCalls rows;
  final Members members = new Members();

  /** How many restores this client has made. */
  final AtomicInteger restores = new AtomicInteger();

  private final Settings settings;
  private final AtomicBoolean closed = new AtomicBoolean();

  /** A client that connects at its first call. */
  Client(Settings settings, @Nullable String clusterId) {
    this.settings = settings;
    this.loop = new EventLoop(settings, clusterId);
    this.rows = new RowCalls(loop, settings);
  }

  public static Client connect(String seeds, ConnectOptions options) {
    Client client = new Client(Settings.of(seeds, options), null);
    try {
      ClusterWait.anyNode(client.loop, client.rows.deadline());
      return client;
    } catch (RuntimeException e) {
      client.close();
      throw e;
    }
  }

  public static Client of(PsClient ps) {
    return (Client) ps;
  }

  /** Makes a CALL at whichever node answers, and repeats it until it has a final result. */
  public <T> T call(String method, Object request, Class<T> result) {
    return call(method, request, result, settings.timeout());
  }

  public <T> T call(String method, Object request, Class<T> result, Duration timeout) {
    return loop.run(new ControlCall<>(loop, Deadline.after(timeout), method, request, result));
  }

  @Override
  public SparseTable table(TableSpec spec) {
    requireKind(spec.name(), spec.isDense(), false);
    return new SparseHandle(restores.get(), declare(Calls.DECLARE, spec), () -> this, this::origin);
  }

  @Override
  public SparseTable table(String name) {
    int restoresBefore = restores.get();
    TableDef table = open(name, rows.deadline());
    requireKind(name, table.dense(), false);
    return new SparseHandle(restoresBefore, table, () -> this, this::origin);
  }

  @Override
  public DenseTensor tensor(TableSpec spec) {
    requireKind(spec.name(), spec.isDense(), true);
    return new DenseHandle(restores.get(), declare(Calls.DECLARE, spec), () -> this, this::origin);
  }

  @Override
  public DenseTensor tensor(String name) {
    int restoresBefore = restores.get();
    TableDef table = open(name, rows.deadline());
    requireKind(name, table.dense(), true);
    return new DenseHandle(restoresBefore, table, () -> this, this::origin);
  }

  /** A dense tensor as the table that it is stored in, whose keys number its blocks. */
  public SparseTable blocksOf(String tensor) {
    int restoresBefore = restores.get();
    TableDef table = open(tensor, rows.deadline());
    requireKind(tensor, table.dense(), true);
    return new SparseHandle(restoresBefore, table, () -> this, this::origin);
  }

  private static void requireKind(String name, boolean dense, boolean wantedDense) {
    if (dense != wantedDense) {
      String remedy = dense ? "a dense tensor; use tensor(...)" : "a sparse table; use table(...)";
      throw ErrorCode.INVALID.exception("'" + name + "' is " + remedy);
    }
  }

  private TableDef declare(String method, TableSpec spec) {
    Deadline deadline = rows.deadline();
    rows.shardCount(deadline);
    Calls.Table answer =
        loop.run(new ControlCall<>(loop, deadline, method, TableDef.of(spec), Calls.Table.class));
    answer.warnings().forEach(Log::warn);
    return answer.table();
  }

  TableDef open(String name, Deadline deadline) {
    var request = new Calls.Name(Limits.checkName("table", name));
    rows.shardCount(deadline);
    return loop.run(new ControlCall<>(loop, deadline, Calls.OPEN, request, Calls.Table.class))
        .table();
  }

  private ShippedTable.Origin origin() {
    var cluster = new ShippedTable.Cluster(settings, loop.nodes.clusterId());
    return new ShippedTable.Origin(cluster, loop.nodes.version());
  }

  @Override
  public TableSpec alter(TableSpec spec) {
    return declare(Calls.ALTER, spec).toSpec();
  }

  @Override
  public List<TableSpec> tables() {
    return call(Calls.LIST, new Calls.None(), Calls.Tables.class).tables().stream()
        .map(TableDef::toSpec)
        .toList();
  }

  @Override
  public void drop(String name) {
    Deadline deadline = rows.deadline();
    var request = new Calls.Drop(open(name, deadline).id());
    loop.run(new ControlCall<>(loop, deadline, Calls.DROP, request, Calls.Version.class));
  }

  @Override
  public Checkpoints checkpoints() {
    return new CheckpointClient(this, settings.timeout());
  }

  @Override
  public GroupMember join(GroupSpec group) {
    return Member.join(this, group, -1);
  }

  @Override
  public GroupMember join(GroupSpec group, int rank) {
    int size = group.size() == 0 ? Limits.MAX_GROUP_SIZE : group.size();
    Limits.checkRange("rank", rank, 0, size - 1);
    return Member.join(this, group, rank);
  }

  @Override
  public void close() {
    if (closed.compareAndSet(false, true)) {
      try {
        loop.drain();
        members.closeAll();
      } finally {
        loop.close();
      }
    }
  }
}
