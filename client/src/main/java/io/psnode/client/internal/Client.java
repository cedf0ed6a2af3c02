package io.psnode.client.internal;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.TableDef;
import io.psnode.client.Batch;
import io.psnode.client.Checkpoints;
import io.psnode.client.CloneOptions;
import io.psnode.client.ConnectOptions;
import io.psnode.client.DenseTensor;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.NamespaceSize;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.call.ClusterWait;
import io.psnode.client.internal.call.ControlCall;
import io.psnode.client.internal.call.EventLoop;
import io.psnode.client.internal.connection.ClientSettings;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.group.GroupClient;
import io.psnode.client.internal.group.JoinedMember;
import io.psnode.client.internal.table.OperationList;
import io.psnode.client.internal.table.TableClient;
import io.psnode.transport.Calls;
import io.psnode.transport.NamespaceCalls;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The {@link PsClient}, and the way for other modules to make any call of the protocol.
 *
 * <p>This is the only internal class that the public package refers to. Its static factories,
 * {@link PsClient#connect} and {@link Batch#create}, must name some implementation.
 */
public final class Client implements PsClient {
  final EventLoop loop;
  final TableClient tables;

  private final GroupClient members;
  private final ClientSettings settings;
  private final AtomicBoolean closed = new AtomicBoolean();

  private Client(ClientSettings settings) {
    this.settings = settings;
    this.tables = new TableClient(settings, null);
    this.loop = tables.loop;
    this.members = new GroupClient(loop, tables.rows);
  }

  public static Batch newBatch() {
    return new OperationList();
  }

  public static Client connect(String seeds, ConnectOptions options) {
    Client client = new Client(ClientSettings.of(seeds, options));
    try {
      ClusterWait.anyNode(client.loop, client.tables.rows.deadline());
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
    return tables.table(spec);
  }

  @Override
  public SparseTable table(String name) {
    return tables.table(name);
  }

  @Override
  public DenseTensor tensor(TableSpec spec) {
    return tables.tensor(spec);
  }

  @Override
  public DenseTensor tensor(String name) {
    return tables.tensor(name);
  }

  /** A dense tensor as the table that it is stored in, whose keys number its blocks. */
  public SparseTable blocksOf(String tensor) {
    return tables.blocksOf(tensor);
  }

  @Override
  public TableSpec alter(TableSpec spec) {
    return tables.alter(spec);
  }

  @Override
  public List<TableSpec> tables() {
    return tables.tables();
  }

  @Override
  public void drop(String name) {
    tables.drop(name);
  }

  @Override
  public void rename(String name, String newName) {
    tables.rename(name, newName);
  }

  @Override
  public void clone(String name, String newName, CloneOptions options) {
    TableDef.Rule rule =
        options
            .optimizer()
            .map(given -> new TableDef.Rule(given.kind(), given.settings()))
            .orElse(null);
    clone(name, newName, options.toNamespace().orElse(null), rule, bytes -> {});
  }

  /** The same with an optimizer that may leave every setting to its default, and with progress. */
  public void clone(
      String name,
      String newName,
      @Nullable String toNamespace,
      TableDef.@Nullable Rule optimizer,
      LongConsumer bytesDone) {
    var request =
        new NamespaceCalls.Clone(
            ServerJobs.newRequestId(),
            Limits.checkName("table", name),
            Limits.checkName("table", newName),
            toNamespace,
            optimizer);
    new ServerJobs(this, settings.timeout(), bytesDone).await(NamespaceCalls.CLONE, request);
  }

  @Override
  public List<NamespaceSize> namespaces() {
    return call(NamespaceCalls.LIST, new Calls.None(), NamespaceCalls.Listing.class)
        .namespaces()
        .stream()
        .map(
            size ->
                new NamespaceSize(
                    size.name(),
                    size.tables(),
                    size.rows(),
                    size.bytes(),
                    size.checkpoints(),
                    size.checkpointBytes()))
        .toList();
  }

  @Override
  public void dropNamespace(String name) {
    var request = new NamespaceCalls.Drop(ServerJobs.newRequestId(), Namespaces.checkName(name));
    new ServerJobs(this, settings.timeout(), bytes -> {}).await(NamespaceCalls.DROP, request);
  }

  @Override
  public String namespace() {
    return settings.namespace();
  }

  @Override
  public Checkpoints checkpoints() {
    return new CheckpointClient(this, settings.timeout());
  }

  @Override
  public GroupMember join(GroupSpec group) {
    return JoinedMember.join(members, group, -1);
  }

  @Override
  public GroupMember join(GroupSpec group, int rank) {
    int size = group.size() == 0 ? Limits.MAX_GROUP_SIZE : group.size();
    Limits.checkRange("rank", rank, 0, size - 1);
    return JoinedMember.join(members, group, rank);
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
