package io.psnode.actors.peers;

import io.psnode.api.internal.HostPort;
import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.transport.netty.Link;
import io.psnode.transport.netty.RowNetwork;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * This node's outgoing row links, one to each other member. Replication travels one way on each: a
 * peer answers on its own link to this node. Heartbeats come back the other way. Thread-safe.
 */
public final class PeerLinks {
  private static final Logger LOG = LoggerFactory.getLogger(PeerLinks.class);
  private static final Duration DIAL_TIMEOUT = Duration.ofSeconds(5);
  private static final long BACKOFF_NANOS = Duration.ofMillis(150).toNanos();

  /** Warn late, so that a server that has died is reported by the failure detector instead. */
  private static final int FAILURES_BEFORE_WARNING = 100;

  /** Only {@link Open} has anything to send on. */
  private sealed interface State {}

  private record Dialling() implements State {}

  private record Open(Link link, long sinceNanos) implements State {}

  private record BackingOff(long sinceNanos, int failures) implements State {}

  private final long self;
  private final RowNetwork network;
  private final Handshaker handshaker;
  private final LongConsumer onDialFailed;
  private final Map<Long, State> links = new ConcurrentHashMap<>();
  private final Map<Long, NodeInfo> dialledRuns = new HashMap<>();
  private final Set<Long> cut = ConcurrentHashMap.newKeySet();
  private final Set<Long> unheard = ConcurrentHashMap.newKeySet();

  public PeerLinks(
      long self, RowNetwork network, Handshaker handshaker, LongConsumer onDialFailed) {
    this.onDialFailed = onDialFailed;
    this.self = self;
    this.network = network;
    this.handshaker = handshaker;
  }

  /** Without an open link the message is dropped, and replication repeats it later. */
  public void send(long node, ReplicaMessage message) {
    if (links.get(node) instanceof Open open && (cut.isEmpty() || !cut.contains(node))) {
      open.link().send(message.encodedBytes(), message::encode);
    }
  }

  /** Whether a test has what comes from that node dropped. */
  public boolean isCut(long node) {
    return !unheard.isEmpty() && unheard.contains(node);
  }

  public void cut(long node, boolean outgoing, boolean incoming) {
    setMember(cut, node, outgoing);
    setMember(unheard, node, incoming);
  }

  private static void setMember(Set<Long> nodes, long node, boolean member) {
    if (member) {
      nodes.add(node);
    } else {
      nodes.remove(node);
    }
  }

  /** Dials the members that have no link, and closes the links to runs that have ended. */
  public synchronized void follow(ClusterState state, ClusterMembers members) {
    for (NodeInfo dialled : List.copyOf(dialledRuns.values())) {
      // After a restart of its machine, the old link would look open until it had been silent.
      if (!state.knowsRunOf(dialled)) {
        dialledRuns.remove(dialled.id());
        if (links.remove(dialled.id()) instanceof Open open) {
          open.link().close();
        }
      }
    }
    for (NodeInfo node : state.nodes()) {
      State link = links.get(node.id());
      if (node.id() == self || members.gone(node.id())) {
        continue;
      }
      if (link == null) {
        dial(node, 0);
      } else if (link instanceof BackingOff backingOff
          && System.nanoTime() - backingOff.sinceNanos() > BACKOFF_NANOS) {
        dial(node, backingOff.failures());
      }
    }
  }

  /** Gives {@code heard} each node that has sent a heartbeat since the last call. */
  public void collectHeartbeats(LongConsumer heard) {
    links.forEach(
        (node, state) -> {
          if (state instanceof Open open && open.link().takeHeartbeat() && !isCut(node)) {
            heard.accept(node);
          }
        });
  }

  /** Dials again at once: a refusal then tells that the peer's process has died. */
  private synchronized void closed(NodeInfo node, Open open) {
    long nowNanos = System.nanoTime();
    if (links.replace(node.id(), open, new BackingOff(nowNanos, 0))
        && nowNanos - open.sinceNanos() > BACKOFF_NANOS) {
      dial(node, 0);
    }
  }

  private void dial(NodeInfo node, int failures) {
    links.put(node.id(), new Dialling());
    dialledRuns.put(node.id(), node);
    network
        .dial(HostPort.parse(node.address()), handshaker.peerHello(), DIAL_TIMEOUT)
        .whenComplete((link, failure) -> dialled(node, failures, link, failure));
  }

  private synchronized void dialled(
      NodeInfo node, int failures, @Nullable Link link, @Nullable Throwable failure) {
    boolean wanted = node.equals(dialledRuns.get(node.id()));
    if (link != null && wanted && link.welcome().node().id() == node.id()) {
      Open open = new Open(link, System.nanoTime());
      links.put(node.id(), open);
      link.closeWhenSilent();
      link.whenClosed(() -> closed(node, open));
      return;
    }
    if (link != null) {
      link.close();
    }
    if (!wanted) {
      return;
    }
    links.put(node.id(), new BackingOff(System.nanoTime(), failures + 1));
    if (!network.isClosing()) {
      onDialFailed.accept(node.id());
    }
    if (failures + 1 == FAILURES_BEFORE_WARNING) {
      LOG.warn(
          "cannot reach the row port of {}: {}",
          node.describe(),
          failure == null ? "another node answers there" : failure.getMessage());
    }
  }
}
