package io.psnode.actors.control;

import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.transport.Status;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What this node has seen for itself: members lost and found, its quorum, and its own pauses. The
 * cluster's events need a quorum, so they say nothing of the worst moments. It only informs
 * operators, and no decision rests on it. Thread-safe.
 */
public final class Observations {
  static final int MAX_EVENTS = 50;

  /** Updates come several times a second, so a gap of this length is a pause of the process. */
  private static final long PAUSE_MILLIS = 3_000;

  /** Ample for a node that was removed during its pause to find its cluster again. */
  private static final long AFTER_PAUSE_MILLIS = 20_000;

  private static final Logger LOG = LoggerFactory.getLogger("io.psnode.cluster");

  /**
   * The observations at one moment.
   *
   * @param justPaused whether the others' silence may be due to a pause of this node
   * @param replaced the members on whose address another node has answered
   * @param events oldest first
   */
  public record Snapshot(boolean justPaused, Set<Long> replaced, List<Status.Event> events) {}

  private final long self;
  private final LongSupplier wallMillis;
  private final LongSupplier monotonicMillis;
  private final ArrayDeque<Status.Event> events = new ArrayDeque<>();

  /** Whether it is in touch now, for each member that this node has ever reached. */
  private final Map<Long, Boolean> inTouch = new HashMap<>();

  private final Set<Long> replaced = new HashSet<>();
  private @Nullable Long updatedMillis;
  private @Nullable Long wokenMillis;
  private boolean hadQuorum;
  private boolean quorumLost;

  public Observations(long self, LongSupplier wallMillis, LongSupplier monotonicMillis) {
    this.self = self;
    this.wallMillis = wallMillis;
    this.monotonicMillis = monotonicMillis;
  }

  /** Call it several times a second. */
  synchronized void awake() {
    long nowMillis = monotonicMillis.getAsLong();
    if (updatedMillis != null && nowMillis - updatedMillis >= PAUSE_MILLIS) {
      wokenMillis = nowMillis;
      record(false, "this node was paused for " + (nowMillis - updatedMillis) / 1_000 + " s");
    }
    updatedMillis = nowMillis;
  }

  synchronized boolean justPaused() {
    long nowMillis = monotonicMillis.getAsLong();
    // A status may be asked for before the first update that follows the pause.
    return (updatedMillis != null && nowMillis - updatedMillis >= PAUSE_MILLIS)
        || (wokenMillis != null && nowMillis - wokenMillis < AFTER_PAUSE_MILLIS);
  }

  /** {@code sure} says that a coordinator has confirmed this node's state. */
  synchronized void update(ClusterState held, ClusterMembers members, boolean sure) {
    inTouch.keySet().removeIf(id -> held.node(id) == null);
    replaced.removeIf(id -> held.node(id) == null);
    for (NodeInfo node : held.nodes()) {
      if (node.id() != self) {
        follow(node, members.healthy(node.id()));
      }
    }
    if (sure && quorumLost) {
      record(false, "this node has a quorum again");
      quorumLost = false;
    } else if (!sure && hadQuorum && !quorumLost && !held.isQuorum(members.healthy())) {
      record(true, "this node has no quorum any more, and serves no rows");
      quorumLost = true;
    }
    hadQuorum |= sure;
  }

  private void follow(NodeInfo node, boolean reached) {
    boolean known = inTouch.containsKey(node.id());
    if (reached == inTouch.getOrDefault(node.id(), false)) {
      return;
    }
    if (reached) {
      inTouch.put(node.id(), true);
      replaced.remove(node.id()); // It has come back on another address.
      if (known) {
        record(false, "this node reaches " + node.describe() + " again");
      }
    } else if (node.leaving()) {
      inTouch.remove(node.id()); // It said that it would stop, and the cluster has that event.
    } else {
      inTouch.put(node.id(), false);
      record(true, "this node cannot reach " + node.describe());
    }
  }

  /** The node with this id has answered a handshake, and advertises that address. */
  public synchronized void answered(ClusterState held, long id, String address) {
    replaced.remove(id);
    for (NodeInfo node : held.nodes()) {
      if (node.id() != id
          && node.address().equals(address)
          && held.node(id) == null
          && replaced.add(node.id())) {
        record(false, "a new node answers on the address of " + node.describe());
      }
    }
  }

  public synchronized Snapshot snapshot() {
    return new Snapshot(justPaused(), Set.copyOf(replaced), List.copyOf(events));
  }

  private void record(boolean alarming, String text) {
    if (events.size() == MAX_EVENTS) {
      events.remove();
    }
    events.add(new Status.Event(wallMillis.getAsLong(), text, alarming));
    LOG.info("{}", text);
  }
}
