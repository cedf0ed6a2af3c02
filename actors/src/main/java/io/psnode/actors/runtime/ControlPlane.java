package io.psnode.actors.runtime;

import io.psnode.shards.cluster.ControlLink;
import io.psnode.shards.cluster.ControlMessage;
import java.util.Map;
import org.apache.pekko.actor.ActorRef;
import org.apache.pekko.actor.ActorSelection;
import org.apache.pekko.actor.Address;
import org.apache.pekko.actor.typed.ActorSystem;

/** Sends to other members' agents over Artery, at most once. Thread-safe. */
final class ControlPlane implements ControlLink {
  /** The name of each node's control actor. Other nodes address it by this, so it cannot change. */
  static final String ACTOR_NAME = "psnode-agent";

  private final long self;
  private volatile Map<Long, ActorSelection> agents = Map.of();
  private volatile long coordinator;

  ControlPlane(long self) {
    this.self = self;
  }

  /**
   * A selection, and never a reference resolved from the path. A node that restarts on its address
   * gets mail before its agent exists. Artery's compression would note that recipient as "nobody",
   * and from its next table on deliver there all that is sent to such a reference.
   */
  static ActorSelection agentAt(ActorSystem<?> system, Address member) {
    return system.classicSystem().actorSelection(member + "/system/" + ACTOR_NAME);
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
