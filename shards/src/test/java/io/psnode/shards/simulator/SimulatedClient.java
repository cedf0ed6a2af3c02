package io.psnode.shards.simulator;

import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.client.internal.call.Call;
import io.psnode.client.internal.call.CallScheduler;
import io.psnode.client.internal.call.ClusterWait;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.connection.NodeConnection;
import io.psnode.client.internal.connection.RemoteNode;
import io.psnode.client.internal.rows.FrameSizes;
import io.psnode.client.internal.rows.RowCalls;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.client.internal.rows.TableOperation;
import io.psnode.client.internal.rows.TableRef;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;

/**
 * The Java client's call logic, driven as its event loop drives it, over simulated connections. No
 * partition keeps it from a deposed primary.
 */
final class SimulatedClient extends CallScheduler {
  /** As in the event loop. */
  static final int REAL_TICK_MILLIS = 20;

  /** A name that passes from node to node, as seeds should. */
  private static final HostPort SEED = HostPort.parse("seed:1");

  private static final String CLUSTER_ID = "simulated";
  private static final int DIAL_TIMEOUT_MILLIS = 3_000;

  final World world;
  final RowCalls calls;

  /** The parts whose answers are lost without their connection noticing. */
  Predicate<Part> unheard = part -> false;

  /** With no more open calls than this, the client stands still, and its layout grows old. */
  int dozesWith;

  /** The frames that it has sent, dials included. */
  int framesSent;

  private final IOException noAnswer = new IOException("the dial failed");
  private final int tickMillis;
  private final List<SimulatedConnection> connections = new ArrayList<>();
  private final Map<Call<?>, Consumer<PsException>> callers = new HashMap<>();
  private boolean ticking;
  private boolean dead;

  /** {@code version} is that of the answer which gave the client its tables or its rank. */
  SimulatedClient(World world, long id, long version, FrameSizes sizes, int tickMillis) {
    super(List.of(SEED), null);
    this.world = world;
    this.calls = new RowCalls(this, id, Section.FLOAT32, sizes);
    this.tickMillis = tickMillis;
    nodes.sawVersion(version);
  }

  static TableOperation operation(TableDef table, int op, long[] keys, float... values) {
    return new TableOperation(handle(table), op, 0, keys, values, null, 0, 0);
  }

  static TableRef handle(TableDef table) {
    return new FixedTable(table);
  }

  /** The code that an error stands for. A timeout's is RETRY. */
  static ErrorCode codeOf(PsException failure) {
    return Arrays.stream(ErrorCode.values())
        .filter(code -> code.exception("").getClass() == failure.getClass())
        .findFirst()
        .orElseThrow();
  }

  Deadline deadline(long millis) {
    return new Deadline(nowNanos(), Duration.ofMillis(millis));
  }

  Deadline noDeadline() {
    return deadline(TimeUnit.DAYS.toMillis(1));
  }

  /** Runs {@code then} once the client knows the shards. */
  void whenConnected(Runnable then) {
    if (nodes.shardCount() > 0) {
      then.run();
    } else {
      run(new ClusterWait(this, noDeadline(), true), never -> then.run());
    }
  }

  /** Makes and runs a call. {@code then} gets its failure, or null. */
  void run(Supplier<Call<?>> call, Consumer<PsException> then) {
    whenConnected(() -> run(call.get(), then));
  }

  void run(Call<?> call, Consumer<PsException> then) {
    callers.put(call, then);
    event(
        () -> {
          watchConnections();
          start(call, nowNanos());
        });
  }

  /** Breaks every connection, so that all unanswered parts are sent again. */
  void reconnect() {
    connections.forEach(SimulatedConnection::reset);
    event(this::tickNow);
  }

  /** Of the frames that it has sent, some may still arrive. */
  void die() {
    dead = true;
    connections.forEach(SimulatedConnection::closeAbruptly);
  }

  void received(NodeConnection connection) {
    event(() -> ready(connection, true, false, nowNanos()));
  }

  @Override
  protected void ended(Call<?> call) {
    Consumer<PsException> then = callers.remove(call);
    world.timeline.after(
        0,
        () -> {
          if (!dead) {
            then.accept(call.failure());
          }
        });
  }

  @Override
  public void warn(String message) {
    world.trace(() -> "a client warns: " + message);
  }

  @Override
  public void dial(RemoteNode remote, String clusterId) {
    framesSent++;
    world.timeline.after(latencyMillis(), () -> event(() -> connect(remote)));
  }

  private void connect(RemoteNode remote) {
    String address = remote.address.toString();
    List<Node> there =
        world.alive().stream()
            .filter(node -> remote.address.equals(SEED) || node.info().address().equals(address))
            .toList();
    Node node = there.isEmpty() ? null : world.timeline.anyOf(there);
    if (node == null) {
      nodes.dialFailed(remote, noAnswer, nowNanos());
    } else if (!node.running()) {
      world.timeline.after(
          world.timeline.between(1, DIAL_TIMEOUT_MILLIS),
          () -> event(() -> nodes.dialFailed(remote, noAnswer, nowNanos())));
    } else {
      try {
        SimulatedConnection wire = new SimulatedConnection(this, node);
        wire.connection = nodes.dialled(remote, CLUSTER_ID, wire, nowNanos());
        connections.add(wire);
      } catch (IOException noLongerAMember) {
        nodes.dialFailed(remote, noLongerAMember, nowNanos());
      }
    }
  }

  /** The time of a round trip. */
  int latencyMillis() {
    return world.timeline.between(2, 2 * world.network.weather.usualMillis());
  }

  private void event(Runnable event) {
    if (dead) {
      return;
    }
    event.run();
    settle(nowNanos());
    if (!ticking && open.size() > dozesWith) {
      ticking = true;
      world.timeline.after(
          world.timeline.between(REAL_TICK_MILLIS, tickMillis),
          () -> {
            ticking = false;
            if (open.size() > dozesWith) {
              event(this::tickNow);
            }
          });
    }
  }

  private void tickNow() {
    watchConnections();
    tick(nowNanos());
  }

  private void watchConnections() {
    connections.removeIf(wire -> wire.connection.isClosed());
    for (SimulatedConnection wire : connections) {
      if (wire.hasNews()) {
        ready(wire.connection, true, false, nowNanos());
      }
    }
  }

  private long nowNanos() {
    return TimeUnit.MILLISECONDS.toNanos(world.nowMillis());
  }

  /** A handle that keeps its id, so that a call on a table that was rolled back fails. */
  private record FixedTable(TableDef definition) implements TableRef {
    @Override
    public String name() {
      return definition.name();
    }

    @Override
    public RowClient calls() {
      throw new UnsupportedOperationException("a simulated client never blocks");
    }

    @Override
    public void followOwnRestores(Deadline deadline) {}

    @Override
    public void reopen(Deadline deadline) {}

    @Override
    public boolean takeRollback() {
      return false;
    }
  }
}
