package io.psnode.testkit;

import io.psnode.actors.node.Node;
import io.psnode.actors.settings.ActorSystems;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.pekko.actor.ExtendedActorSystem;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.remote.RemoteActorRefProvider;
import org.apache.pekko.remote.transport.ThrottlerTransportAdapter;

/** The links that a test has broken. The only user of Artery's internal test mode. */
final class NetworkPartitions {
  private record Cut(Node at, Node peer) {}

  private final List<Cut> rows = new CopyOnWriteArrayList<>();
  private final List<Cut> control = new CopyOnWriteArrayList<>();

  /** The cuts of {@link #control} that their node's present transport knows of. */
  private final Set<Cut> inForce = new HashSet<>();

  private final List<ActorSystem<?>> bornCut = new ArrayList<>();

  void cutRows(Node a, Node b) {
    for (Cut cut : List.of(new Cut(a, b), new Cut(b, a))) {
      rows.add(cut);
      cut.at().runtime().cutRowLinks(cut.peer().id(), true, true);
    }
  }

  void cutRowsOneWay(Node from, Node to) {
    rows.add(new Cut(to, from));
    to.runtime().cutRowLinks(from.id(), false, true);
  }

  synchronized void cutControl(Node a, Node b) {
    for (Cut cut : List.of(new Cut(a, b), new Cut(b, a))) {
      control.add(cut);
      inForce.add(cut);
      cut.at().membership().onRestart(system -> cutAgain(cut.at(), system));
      setControl(cut.at(), cut.peer(), true);
    }
  }

  /**
   * A node that joins again has a new transport, which knows of no cut. One end is enough to keep a
   * link cut, so the new one is told only if the other end has forgotten too: a transport that has
   * ever had a cut ignores the answers to its own handshakes, and is replaced on healing.
   */
  private synchronized void cutAgain(Node at, ActorSystem<?> system) {
    inForce.removeIf(cut -> cut.at().equals(at));
    for (Cut cut : control) {
      if (cut.at().equals(at) && !inForce.contains(new Cut(cut.peer(), at))) {
        inForce.add(cut);
        bornCut.add(system);
        setControl(system, cut.peer(), true);
      }
    }
  }

  /** Whether a node's heartbeats to some other are dropped. */
  boolean isCut(Node node) {
    return control.stream().anyMatch(cut -> cut.at().equals(node));
  }

  synchronized void heal() {
    rows.forEach(cut -> cut.at().runtime().cutRowLinks(cut.peer().id(), false, false));
    inForce.forEach(cut -> setControl(cut.at(), cut.peer(), false));
    rows.clear();
    control.clear();
    inForce.clear();
    bornCut.forEach(ActorSystem::terminate);
    bornCut.clear();
  }

  /** Makes {@code at} drop all control messages to and from {@code peer}, or stop doing so. */
  static void setControl(Node at, Node peer, boolean cut) {
    setControl(at.membership().system(), peer, cut);
  }

  @SuppressWarnings("deprecation") // Artery's test mode takes classic remoting's commands
  private static void setControl(ActorSystem<?> at, Node peer, boolean cut) {
    // Takes effect before it returns.
    ((RemoteActorRefProvider) ((ExtendedActorSystem) at.classicSystem()).provider())
        .transport()
        .managementCommand(
            new ThrottlerTransportAdapter.SetThrottle(
                ActorSystems.address(peer.clusterAddress()),
                ThrottlerTransportAdapter.bothDirection(),
                cut
                    ? ThrottlerTransportAdapter.blackholeThrottleMode()
                    : ThrottlerTransportAdapter.unthrottledThrottleMode()));
  }
}
