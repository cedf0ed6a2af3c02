package io.psnode.actors.runtime;

import io.psnode.shards.cluster.ControlLink;
import io.psnode.shards.cluster.ControlMessage;
import java.util.Map;
import org.apache.pekko.actor.typed.ActorRef;

/** Sends to other members' agents over Artery, at most once. Thread-safe. */
final class ControlPlane implements ControlLink {
  private final long self;
  private volatile Map<Long, ActorRef<Agent.Command>> agents = Map.of();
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

  void setAgents(Map<Long, ActorRef<Agent.Command>> members) {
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
    ActorRef<Agent.Command> agent = agents.get(node);
    if (agent != null) {
      agent.tell(new Envelope(self, node, body));
    }
  }
}
