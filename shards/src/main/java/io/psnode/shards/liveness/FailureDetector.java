package io.psnode.shards.liveness;

import io.psnode.shards.consensus.ControlLink;
import io.psnode.shards.consensus.ControlMessage.Testimony;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/**
 * Decides which members are suspected. Every node runs one. It <em>misses</em> a member whose row
 * link has closed and cannot be dialled again, or has been silent, or that its own Pekko failure
 * detector has given up on. It tells all members whom it misses, and {@link Witnesses} weighs what
 * they all say.
 *
 * <p>No safety rests on the verdict: a wrong one costs a failover, and a short catch-up.
 */
public final class FailureDetector {
  /** A node that was frozen heard nothing meanwhile, which says nothing about the others. */
  private static final int LONGEST_STEP_MILLIS = 400;

  /** Testimony is repeated at every tick, so one that is this old has been withdrawn. */
  private static final int TESTIMONY_MILLIS = 1_000;

  /** What this node knows of its row link to a member. */
  private static final class LinkState {
    long heardMillis;
    boolean everHeard;
    boolean refused;

    LinkState(long nowMillis) {
      heardMillis = nowMillis;
    }
  }

  private final long self;
  private final long silenceMillis;
  private final ControlLink control;
  private final Map<Long, LinkState> links = new HashMap<>();
  private final Map<Long, Long> testifiedMillis = new HashMap<>();
  private final Witnesses witnesses;
  private Set<Long> present = Set.of();
  private Set<Long> missedByPekko = Set.of();
  private Set<Long> missed = Set.of();
  private ClusterState state = ClusterState.UNKNOWN;
  private ClusterMembers verdict = ClusterMembers.NONE;
  private long lastTickMillis;

  /** The time for which this node has run, without its pauses. */
  private long awakeMillis;

  public FailureDetector(long self, long silenceMillis, ControlLink control, long monotonicMillis) {
    this.self = self;
    this.silenceMillis = silenceMillis;
    this.control = control;
    this.witnesses = new Witnesses(self);
    this.lastTickMillis = monotonicMillis;
  }

  /** The members, and which of them this node's own Pekko failure detector misses. */
  public void members(Set<Long> members, Set<Long> silent) {
    present = members;
    missedByPekko = silent;
    review(false);
  }

  /** A committed state, which has the voters, and the nodes that row links are dialled to. */
  public void committed(ClusterState newest) {
    state = newest;
    review(false);
  }

  /** A heartbeat has come on the row link to this node. It counts from the next tick. */
  public void heard(long node) {
    LinkState link = links.get(node);
    if (link != null) {
      link.heardMillis = Long.MAX_VALUE;
      link.everHeard = true;
      link.refused = false;
    }
  }

  /** A dial of this node's row port has failed. */
  public void refused(long node) {
    LinkState link = links.get(node);
    // An address that has never answered may just be out of date, after a restart elsewhere.
    if (link != null && link.everHeard && !link.refused) {
      link.refused = true;
      testifiedMillis.remove(node);
      review(false);
    }
  }

  public void receive(long from, Testimony testimony) {
    boolean wasCalm = witnesses.calm();
    testifiedMillis.put(from, awakeMillis);
    if (witnesses.take(from, Set.copyOf(testimony.missed()))) {
      // An answer shows an accuser that this node is alive, and whether it shares the trouble.
      review(wasCalm);
    }
  }

  public void tick(long monotonicMillis) {
    awakeMillis += Math.min(monotonicMillis - lastTickMillis, LONGEST_STEP_MILLIS);
    lastTickMillis = monotonicMillis;
    for (LinkState link : links.values()) {
      link.heardMillis = Math.min(link.heardMillis, awakeMillis);
    }
    testifiedMillis.values().removeIf(millis -> awakeMillis - millis > TESTIMONY_MILLIS);
    review(true);
  }

  public ClusterMembers verdict() {
    return verdict;
  }

  /** The members that miss this node. */
  Set<Long> accusersOf(long node) {
    return witnesses.accusersOf(node);
  }

  long awakeMillis() {
    return awakeMillis;
  }

  private void review(boolean repeatTestimony) {
    Set<Long> before = missed;
    missed = findMissed();
    testifiedMillis.keySet().retainAll(present);
    witnesses.keepOnly(testifiedMillis.keySet());
    witnesses.take(self, missed);
    if (!missed.equals(before) || (repeatTestimony && !witnesses.calm())) {
      Testimony testimony = new Testimony(List.copyOf(missed));
      for (long node : new TreeSet<>(present)) {
        if (node != self) {
          control.send(node, testimony);
        }
      }
    }
    verdict = new ClusterMembers(present, witnesses.suspects(present, state, awakeMillis));
  }

  private Set<Long> findMissed() {
    links.keySet().removeIf(node -> !present.contains(node) || state.node(node) == null);
    Set<Long> found = new HashSet<>(missedByPekko);
    for (long node : present) {
      if (node != self && state.node(node) != null) {
        LinkState link = links.computeIfAbsent(node, key -> new LinkState(awakeMillis));
        if (link.refused || link.heardMillis <= awakeMillis - silenceMillis) {
          found.add(node);
        }
      }
    }
    return found;
  }
}
