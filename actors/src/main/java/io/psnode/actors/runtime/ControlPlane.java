package io.psnode.actors.runtime;

import io.psnode.shards.cluster.ControlLink;
import io.psnode.shards.cluster.ControlMessage;
import java.util.Map;
import org.apache.pekko.actor.ActorRef;
import org.apache.pekko.actor.ActorSelection;

/**
 * Sends to other members' agents over Artery, at most once. Thread-safe.
 *
 * <p>It sends by path, as Pekko's gossip does. Artery silently drops what is sent to an {@code
 * ActorRef} while it takes the address for quarantined, and members do restart on their addresses.
 */
final class ControlPlane implements ControlLink {
  private final long self;
  private volatile Map<Long, ActorSelection> agents = Map.of();
  private volatile long coordinator;

  ControlPlane(long self) {
    this.self = self;
  }

  long self() {
    return self;
  }

  /** The node of the newest coordinator heard from; 0 for none. */
  long coordinator() {
    return coordinator;
  }

  void setCoordinator(long node) {
    coordinator = node;
  }

  void setAgents(Map<Long, ActorSelection> members) {
    agents = Map.copyOf(members);
  }

  boolean isMember(long node) {
    return agents.containsKey(node);
  }

  @Override
  public void send(long node, ControlMessage message) {
    post(node, message);
  }

  void post(long node, Object body) {
    ActorSelection agent = agents.get(node);
    if (agent != null) {
      agent.tell(new Envelope(self, node, body), ActorRef.noSender());
    }
  }
}
