package io.psnode.client.internal.table;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.client.DenseTensor;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.call.ControlCall;
import io.psnode.client.internal.call.EventLoop;
import io.psnode.client.internal.connection.ClientLog;
import io.psnode.client.internal.connection.ClientSettings;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.transport.Calls;
import io.psnode.transport.ServingCalls;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** Declares, opens, alters and drops one client's tables, and makes their handles. Thread-safe. */
public final class TableClient {
  public final EventLoop loop;
  public final RowClient rows;

  /** Counts this client's restores and renames. A handle that is behind reopens its table. */
  final AtomicInteger restores = new AtomicInteger();

  /** For each table that this client has restored, the count of {@link #restores} that it made. */
  private final Map<String, Integer> restoredAt = new HashMap<>();

  private final ClientSettings settings;

  /** Connects at the first call. With a {@code clusterId}, refuses nodes of any other cluster. */
  public TableClient(ClientSettings settings, @Nullable String clusterId) {
    this.settings = settings;
    this.loop = new EventLoop(settings, clusterId);
    this.rows = new RowClient(loop, settings);
  }

  /** This client's handles of these tables follow the restore with no error. */
  public synchronized void restored(List<String> names) {
    names.forEach(name -> restoredAt.put(name, restores.get() + 1));
    restores.incrementAndGet();
  }

  synchronized boolean hasRestored(String name, int since) {
    return restoredAt.getOrDefault(name, 0) > since;
  }

  public SparseTable table(TableSpec spec) {
    requireKind(spec.name(), spec.isDense(), false);
    return new SparseHandle(restores.get(), declare(Calls.DECLARE, spec), () -> this, this::origin);
  }

  public SparseTable table(String name) {
    int restoresBefore = restores.get();
    TableDef table = open(name, rows.deadline());
    requireKind(name, table.dense(), false);
    return new SparseHandle(restoresBefore, table, () -> this, this::origin);
  }

  public DenseTensor tensor(TableSpec spec) {
    requireKind(spec.name(), spec.isDense(), true);
    return new DenseHandle(restores.get(), declare(Calls.DECLARE, spec), () -> this, this::origin);
  }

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

  TableHandle handleOf(TableDef table) {
    return new SparseHandle(restores.get(), table, () -> this, this::origin);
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
    answer.warnings().forEach(ClientLog::warn);
    return answer.table();
  }

  TableDef open(String name, Deadline deadline) {
    var request = new Calls.Name(Limits.checkName("table", name));
    rows.shardCount(deadline);
    return loop.run(new ControlCall<>(loop, deadline, Calls.OPEN, request, Calls.Table.class))
        .table();
  }

  /** The table that is now in the place of this one, which may have been renamed or restored. */
  TableDef reopen(TableDef table, Deadline deadline) {
    var request = new Calls.Reopen(table.name(), table.id());
    return loop.run(new ControlCall<>(loop, deadline, Calls.OPEN, request, Calls.Table.class))
        .table();
  }

  ServingCalls.Found nearest(ServingCalls.Nearest request, Deadline deadline) {
    rows.shardCount(deadline);
    return loop.run(
        new ControlCall<>(loop, deadline, ServingCalls.NEAREST, request, ServingCalls.Found.class));
  }

  public void rename(String name, String newName) {
    Limits.checkName("table", newName);
    Deadline deadline = rows.deadline();
    var request = new Calls.Rename(open(name, deadline).id(), name, newName);
    loop.run(new ControlCall<>(loop, deadline, Calls.RENAME, request, Calls.Table.class));
    restored(List.of());
  }

  private SerializedTable.Origin origin() {
    var cluster = new SerializedTable.Cluster(settings, loop.nodes.clusterId());
    return new SerializedTable.Origin(cluster, loop.nodes.version());
  }

  public TableSpec alter(TableSpec spec) {
    return declare(Calls.ALTER, spec).toSpec();
  }

  public List<TableSpec> tables() {
    Deadline deadline = rows.deadline();
    return loop
        .run(new ControlCall<>(loop, deadline, Calls.LIST, new Calls.None(), Calls.Tables.class))
        .tables()
        .stream()
        .map(TableDef::toSpec)
        .toList();
  }

  public void drop(String name) {
    Deadline deadline = rows.deadline();
    var request = new Calls.Drop(open(name, deadline).id());
    loop.run(new ControlCall<>(loop, deadline, Calls.DROP, request, Calls.Version.class));
  }
}
