package io.psnode.testkit;

import io.psnode.actors.node.Node;
import java.util.ArrayList;
import java.util.List;
import org.apache.pekko.actor.ExtendedActorSystem;
import org.apache.pekko.remote.RemoteActorRefProvider;
import org.apache.pekko.remote.transport.ThrottlerTransportAdapter;

/** The links that a test has broken. The only user of Artery's internal test mode. */
final class NetworkPartitions {
  private final List<Runnable> repairs = new ArrayList<>();

  void cutRows(Node a, Node b) {
    setRows(a, b, true);
    repairs.add(() -> setRows(a, b, false));
  }

  void cutControl(Node a, Node b) {
    setControl(a, b, true);
    setControl(b, a, true);
    repairs.add(() -> setControl(a, b, false));
    repairs.add(() -> setControl(b, a, false));
  }

  void heal() {
    repairs.forEach(Runnable::run);
    repairs.clear();
  }

  private static void setRows(Node a, Node b, boolean cut) {
    if (!a.ended().isDone()) {
      a.runtime().cutRowLinks(b.id(), cut);
    }
    if (!b.ended().isDone()) {
      b.runtime().cutRowLinks(a.id(), cut);
    }
  }

  /** Makes {@code at} drop all control messages to and from {@code peer}, or stop doing so. */
  @SuppressWarnings("deprecation") // Artery's test mode takes classic remoting's commands
  static void setControl(Node at, Node peer, boolean cut) {
    ExtendedActorSystem system = (ExtendedActorSystem) at.system().classicSystem();
    // Takes effect before it returns.
    ((RemoteActorRefProvider) system.provider())
        .transport()
        .managementCommand(
            new ThrottlerTransportAdapter.SetThrottle(
                peer.system().address(),
                ThrottlerTransportAdapter.bothDirection(),
                cut
                    ? ThrottlerTransportAdapter.blackholeThrottleMode()
                    : ThrottlerTransportAdapter.unthrottledThrottleMode()));
  }
}
