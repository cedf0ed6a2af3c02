package io.psnode.shards.simulator;

import io.psnode.client.internal.connection.NodeConnection;
import io.psnode.client.internal.connection.Wire;
import io.psnode.shards.simulator.Network.Plane;
import io.psnode.shards.state.ClusterState;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.Json;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;

/**
 * A client's connection to one run of a node, and that node's session. Frames of rows take the
 * simulated network. As with TCP, one that is lost or very late breaks the connection.
 */
@SuppressWarnings("ByteBufferBackingArray") // All come from ByteBuffer.allocate.
final class SimulatedConnection implements Wire {
  private static final int LAYOUT_HOLD_MILLIS = 1_000;

  /** A frame on its way, in either direction. */
  private static final class Transit {
    final long sentMillis;
    boolean arrived;
    boolean lost;

    Transit(long sentMillis) {
      this.sentMillis = sentMillis;
    }
  }

  /** {@code known} is the node's state when it was asked. */
  private record LayoutRequest(long id, long awaitVersion, long dueMillis, ClusterState known) {}

  NodeConnection connection;
  private final SimulatedClient client;
  private final World world;
  private final Node node;
  private final int patienceMillis;
  private final ArrayDeque<ByteBuffer> inbox = new ArrayDeque<>();
  private final ArrayDeque<Transit> transits = new ArrayDeque<>();
  private final List<LayoutRequest> layoutRequests = new ArrayList<>();
  private boolean broken;

  /** When the session learns that its client has gone. */
  private long sessionEndMillis = Long.MAX_VALUE;

  SimulatedConnection(SimulatedClient client, Node node) {
    this.client = client;
    this.world = client.world;
    this.node = node;
    this.patienceMillis = world.timeline.between(200, 1_200);
  }

  @Override
  public boolean write(ByteBuffer from) {
    while (from.hasRemaining()) {
      ByteBuffer frame = allocate(from.getInt(from.position()));
      from.get(frame.array());
      client.framesSent++;
      if (Frame.type(frame) == Frame.ROWS) {
        sendRows(frame);
      } else {
        askForLayout(frame);
      }
    }
    return true;
  }

  private void sendRows(ByteBuffer frame) {
    Transit transit = depart();
    ServedFrame served =
        new ServedFrame(world, node, frame, () -> world.nowMillis() >= sessionEndMillis);
    world.network.send(
        Plane.CLIENTS,
        0,
        node.id,
        () -> {
          if (transit.arrived) {
            served.arriveAgain();
          } else if (!transit.lost) {
            transit.arrived = true;
            served.arrive(reply -> sendReply(served, reply));
          }
        });
  }

  private void sendReply(ServedFrame served, ByteBuffer reply) {
    if (served.parts.stream().anyMatch(client.unheard)) {
      return;
    }
    Transit transit = depart();
    world.network.send(
        Plane.CLIENTS,
        node.id,
        0,
        () -> {
          if (!transit.arrived && !broken) {
            transit.arrived = true;
            inbox.add(reply);
            client.received(connection);
          }
        });
  }

  private Transit depart() {
    transits.add(new Transit(world.nowMillis()));
    return transits.getLast();
  }

  private void askForLayout(ByteBuffer frame) {
    long awaited = Json.read(Calls.LayoutRequest.class, Frame.json(frame)).awaitVersion();
    int latency = client.latencyMillis();
    layoutRequests.add(
        new LayoutRequest(Frame.id(frame), awaited, world.nowMillis() + latency, node.state()));
    if (node.state().version() >= awaited) {
      world.timeline.after(
          latency,
          () -> {
            if (!broken && hasNews()) {
              client.received(connection);
            }
          });
    }
  }

  /** Whether there is something to read, which may be the end of the stream. */
  boolean hasNews() {
    while (!transits.isEmpty() && transits.element().arrived) {
      transits.remove();
    }
    boolean stalled =
        !transits.isEmpty() && world.nowMillis() - transits.element().sentMillis > patienceMillis;
    if (stalled || node.stopped()) {
      reset();
    } else if (node.running()) {
      layoutRequests.removeIf(this::answerIfDue);
    }
    return broken || !inbox.isEmpty();
  }

  /** A hold that ran out while the client was idle told it nothing of what came later. */
  private boolean answerIfDue(LayoutRequest request) {
    long heldMillis = world.nowMillis() - request.dueMillis();
    boolean expired = heldMillis >= LAYOUT_HOLD_MILLIS;
    if (heldMillis < 0 || (!expired && node.state().version() < request.awaitVersion())) {
      return false;
    }
    ClusterState state = expired ? request.known() : node.state();
    inbox.add(Frame.of(Frame.RESULT, request.id(), world.layoutJson(state)));
    return true;
  }

  @Override
  public int read(ByteBuffer into) {
    ByteBuffer next = inbox.peek();
    if (next == null) {
      return broken ? -1 : 0;
    }
    int count = Math.min(next.remaining(), into.remaining());
    into.put(next.slice(next.position(), count));
    if (!next.position(next.position() + count).hasRemaining()) {
      inbox.remove();
    }
    return count;
  }

  @Override
  public boolean hasBuffered() {
    return broken || !inbox.isEmpty();
  }

  @Override
  public void watchForRoom(boolean wanted) {
    throw new AssertionError("a simulated client sent more than it may in one turn");
  }

  @Override
  public ByteBuffer allocate(int bytes) {
    return ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Frames on their way to the node still arrive. */
  void reset() {
    if (!broken) {
      broken = true;
      sessionEndMillis = world.nowMillis() + world.timeline.between(0, 1_000);
    }
  }

  /** The client has died, with some of its frames still in its buffers. */
  void closeAbruptly() {
    transits.forEach(transit -> transit.lost = world.timeline.chance(0.5));
    reset();
  }

  @Override
  public void close() {
    reset();
  }
}
