package io.psnode.actors.membership;

import io.psnode.actors.settings.Failures;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.Handshake;
import io.psnode.transport.Handshake.Welcome;
import io.psnode.transport.netty.Link;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A member's calls on the seeds and nodes that are not on its side, once a second. A call tells a
 * restarted node where its cluster is, so that it founds no second one, and the answer tells this
 * member whether it must go over to the other's side.
 */
final class AbsenteeCalls implements AutoCloseable {
  static final long ROUND_MILLIS = 1_000;
  static final long TICK_MILLIS = 250;

  private static final Logger LOG = LoggerFactory.getLogger(AbsenteeCalls.class);

  private final NodeSettings settings;
  private final NodeHandshaker handshaker;
  private final SeedCaller caller;
  private final ClusterSystem system;
  private final Membership.Host node;
  private final SilentSides silentSides;
  private final Map<Seed, Contact> contacts = new HashMap<>();
  private final Queue<Welcome> answers = new ConcurrentLinkedQueue<>();
  private long nextRoundMillis = Membership.nowMillis();
  private volatile @Nullable String greaterSide;

  AbsenteeCalls(
      NodeSettings settings,
      NodeHandshaker handshaker,
      SeedCaller caller,
      ClusterSystem system,
      Membership.Host node,
      SilentSides silentSides) {
    this.silentSides = silentSides;
    this.settings = settings;
    this.handshaker = handshaker;
    this.caller = caller;
    this.system = system;
    this.node = node;
  }

  /** Makes the calls that are due. The result names a member of a greater side, if one answered. */
  Optional<String> advance() {
    for (Welcome answer = answers.poll(); answer != null; answer = answers.poll()) {
      passOn(answer);
    }
    if (Membership.nowMillis() >= nextRoundMillis) {
      nextRoundMillis = Membership.nowMillis() + ROUND_MILLIS;
      Set<Seed> wanted = seedsAndAbsentNodes();
      for (Seed seed : Set.copyOf(contacts.keySet())) {
        if (!wanted.contains(seed)) {
          contacts.remove(seed).close();
        }
      }
      wanted.forEach(seed -> contacts.computeIfAbsent(seed, Contact::new).callUnlessPresent());
    }
    return Optional.ofNullable(greaterSide);
  }

  /** It may write a file, so it does not run on the network thread that got the answer. */
  private void passOn(Welcome answer) {
    Handshake.Standing standing = answer.node().standing();
    // A side that has a quorum knows the members better than this node does.
    if (standing != null && (standing.side() == null || !standing.side().quorum())) {
      node.answered(answer.node().id(), answer.node().address());
    }
    settings.offeredLate.accept(NodeHandshaker.offerIn(answer));
  }

  private Set<Seed> seedsAndAbsentNodes() {
    Map<HostPort, Long> known = new HashMap<>();
    node.heldState().nodes().forEach(info -> known.put(HostPort.parse(info.address()), info.id()));
    known.putAll(handshaker.callers());
    known.values().removeAll(system.view().reachedNodes());
    Set<Seed> wanted = new HashSet<>(settings.seeds);
    known.keySet().forEach(address -> wanted.add(new Seed(address, false)));
    wanted.remove(new Seed(handshaker.address(), false));
    return wanted;
  }

  @Override
  public void close() {
    contacts.values().forEach(Contact::close);
  }

  /**
   * One address. It is present while Pekko reaches its node and an idle link to it stays open: the
   * link notices a killed process at once, long before the failure detector does.
   */
  private final class Contact {
    private final Seed seed;
    private @Nullable Link held;
    private boolean warned;
    private boolean closed;

    Contact(Seed seed) {
      this.seed = seed;
    }

    /** Does not wait for the last round's call, which may hang on a host that was down. */
    synchronized void callUnlessPresent() {
      Handshake.Standing standing = held == null ? null : held.welcome().node().standing();
      if (standing == null || !system.view().reaches(standing.incarnation())) {
        hold(null);
        caller.invite(seed).whenComplete(this::answered);
      }
    }

    private synchronized void answered(@Nullable Link link, @Nullable Throwable failure) {
      if (link != null) {
        hold(link);
        link.whenClosed(() -> lost(link));
        warned = false;
        compareSides(link.welcome());
        answers.add(link.welcome());
      } else if (!warned && failure != null && Refusal.of(failure).code() == ErrorCode.DENIED) {
        LOG.warn("{} is not of this cluster: {}", seed, Failures.describe(failure));
        warned = true;
      }
      if (closed) {
        hold(null);
      }
    }

    private void compareSides(Welcome welcome) {
      Handshake.Standing standing = welcome.node().standing();
      if (standing != null
          && standing.side() != null
          && welcome.node().id() != handshaker.id()
          && !silentSides.avoids(standing.side(), Membership.nowMillis())
          && MergeRule.mustYield(system.view(), standing.incarnation(), standing.side())) {
        greaterSide = welcome.node().address();
      }
    }

    private synchronized void lost(Link link) {
      if (link.equals(held)) {
        held = null;
      }
    }

    private void hold(@Nullable Link link) {
      Link old = held;
      held = link;
      if (old != null) {
        old.close();
      }
    }

    synchronized void close() {
      closed = true;
      hold(null);
    }
  }
}
