package io.psnode.actors.rpc;

import io.psnode.shards.consensus.ControlLink;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import java.util.Map;
import org.apache.pekko.actor.ActorRef;
import org.apache.pekko.actor.ActorSelection;
import org.apache.pekko.actor.Address;
import org.apache.pekko.actor.typed.ActorSystem;

/** Who the members are, and the way to them over Artery, at most once. Thread-safe. */
public final class ControlPlane implements ControlLink {
  /**
   * The actor that takes a node's control messages. Other nodes address it by this, so it cannot
   * change.
   */
  public static final String ACTOR_NAME = "psnode-agent";

  private final long self;
  private volatile Map<Long, ActorSelection> controlActors = Map.of();
  private volatile ClusterMembers members = ClusterMembers.NONE;
  private volatile ClusterState heldState = ClusterState.UNKNOWN;
  private volatile long coordinator;
  private volatile Runnable coordinatorChanged = () -> {};

  public ControlPlane(long self) {
    this.self = self;
  }

  /**
   * A selection, and never a reference resolved from the path. A node that restarts on its address
   * gets messages before its control actor exists. Artery's compression would note that recipient
   * as "nobody", and from its next table on deliver there all that is sent to such a reference.
   */
  public static ActorSelection controlActorAt(ActorSystem<?> system, Address member) {
    return system.classicSystem().actorSelection(member + "/system/" + ACTOR_NAME);
  }

  public long self() {
    return self;
  }

  /** The member that should be running the coordinator; 0 for none. */
  public long coordinator() {
    return coordinator;
  }

  public void setCoordinator(long node) {
    coordinator = node;
    coordinatorChanged.run();
  }

  void onCoordinatorChange(Runnable listener) {
    coordinatorChanged = listener;
  }

  public ClusterMembers members() {
    return members;
  }

  public void setMembers(ClusterMembers newest) {
    members = newest;
  }

  public void setInboxes(Map<Long, ActorSelection> inboxes) {
    controlActors = Map.copyOf(inboxes);
  }

  /** The newest state that this node's voter holds, committed or not. */
  public ClusterState heldState() {
    return heldState;
  }

  public void setHeldState(ClusterState newest) {
    heldState = newest;
  }

  public boolean isMember(long node) {
    return controlActors.containsKey(node);
  }

  @Override
  public void send(long node, ControlMessage message) {
    post(node, message);
  }

  void post(long node, Object body) {
    ActorSelection controlActor = controlActors.get(node);
    if (controlActor != null) {
      controlActor.tell(new Envelope(self, node, body), ActorRef.noSender());
    }
  }
}
