package io.psnode.actors.rpc;

import io.psnode.shards.consensus.ControlLink;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import java.util.Map;
import org.apache.pekko.actor.ActorRef;

/** Who the members are, and the way to them over Artery, at most once. Thread-safe. */
public final class ControlPlane implements ControlLink {
  private final long self;
  private volatile Map<Long, Inbox> inboxes = Map.of();
  private volatile ClusterMembers members = ClusterMembers.NONE;
  private volatile ClusterState heldState = ClusterState.UNKNOWN;
  private volatile long coordinator;
  private volatile Runnable coordinatorChanged = () -> {};

  public ControlPlane(long self) {
    this.self = self;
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

  public void setInboxes(Map<Long, Inbox> inboxes) {
    this.inboxes = Map.copyOf(inboxes);
  }

  /** The newest state that this node's voter holds, committed or not. */
  public ClusterState heldState() {
    return heldState;
  }

  public void setHeldState(ClusterState newest) {
    heldState = newest;
  }

  public boolean isMember(long node) {
    return inboxes.containsKey(node);
  }

  @Override
  public void send(long node, ControlMessage message) {
    post(node, message);
  }

  void post(long node, Object body) {
    Inbox inbox = inboxes.get(node);
    if (inbox != null) {
      inbox.actor().tell(new Envelope(self, node, inbox.pass(), body), ActorRef.noSender());
    }
  }
}
