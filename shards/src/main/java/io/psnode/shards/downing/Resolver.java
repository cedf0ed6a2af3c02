package io.psnode.shards.downing;

import static java.util.stream.Collectors.toSet;

import io.psnode.shards.downing.GossipView.Entry;
import io.psnode.shards.downing.GossipView.Suspicion;
import io.psnode.shards.state.ClusterState;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Decides which members are downed. Every member runs one, and shows it each version of the gossip.
 * No safety rests on it: a downed node keeps its rows and joins again. Downing only clears the way,
 * since Pekko lets nobody join or leave while a member is unreachable.
 *
 * <p>A member is <em>heard</em> once it has seen the current suspicions, which proves that it lived
 * and was in touch after the last of them. Only heard members' suspicions count, so those that the
 * dead leave behind do no harm. A member that is suspected and not heard is <em>lost</em>.
 */
public final class Resolver {
  /**
   * Caps the time counted between two calls, since a process that was frozen learned nothing about
   * the others meanwhile.
   */
  private static final long LONGEST_STEP_MILLIS = 1_000;

  private static final long NEVER = Long.MAX_VALUE;

  public enum Reason {
    /** Its node has joined again, on another address. */
    SUPERSEDED,
    /** It is lost, and this side has a quorum of the voters or a node waits to join it. */
    LOST,
    /** It and another heard member suspect each other. */
    DISPUTED
  }

  public record Decision(Reason reason, Set<Long> down) {}

  private final long self;
  private final long stableAfterMillis;
  private final Set<Long> heard = new HashSet<>();
  private final Map<Long, Long> lostSince = new HashMap<>();
  private Set<Suspicion> suspicions = Set.of();
  private List<Entry> members = List.of();
  private ClusterState state = ClusterState.UNKNOWN;
  private Set<Long> lastDowned = Set.of();
  private long lastSeenMillis;
  private long awakeMillis;
  private long quorumSince = NEVER;
  private long disputedSince = NEVER;

  public Resolver(long self, long stableAfterMillis, long nowMillis) {
    this.self = self;
    this.stableAfterMillis = stableAfterMillis;
    this.lastSeenMillis = nowMillis;
  }

  /**
   * Call it at every change of the gossip, and at least once a second.
   *
   * @param newest the newest state that this node holds, for its voters and placements
   * @param called whether a node has just asked this member for the way in
   */
  public Optional<Decision> observe(
      GossipView gossip, ClusterState newest, boolean called, long nowMillis) {
    awakeMillis += Math.min(nowMillis - lastSeenMillis, LONGEST_STEP_MILLIS);
    lastSeenMillis = nowMillis;
    members = gossip.members();
    state = newest;
    Set<Long> present = incarnations(member -> true);
    updateHeard(gossip, present);
    updateTimers();
    // Deciding again before the last decision shows could down both parties to a dispute.
    if (!present.contains(self) || lastDowned.stream().anyMatch(present::contains)) {
      return Optional.empty();
    }
    Decision decision = decide(called || members.stream().anyMatch(this::waitsToBeUp));
    lastDowned = decision.down();
    return lastDowned.isEmpty() ? Optional.empty() : Optional.of(decision);
  }

  public boolean isLost(long incarnation) {
    return lostSince.containsKey(incarnation);
  }

  /** Whether the members that are not lost hold a quorum of the voters. */
  public boolean hasQuorum() {
    return isQuorum(member -> !isLost(member.incarnation()));
  }

  /**
   * The oldest member that has not been lost for long, by which sides tell each other apart; 0 for
   * none.
   */
  public long leader() {
    Set<Long> overdue = lostFor(stableAfterMillis);
    return members.stream()
        .filter(member -> !member.joining() && !overdue.contains(member.incarnation()))
        .mapToLong(Entry::incarnation)
        .findFirst()
        .orElse(0);
  }

  private void updateHeard(GossipView gossip, Set<Long> present) {
    Set<Suspicion> standing =
        gossip.suspicions().stream()
            .filter(suspicion -> suspicion.within(present))
            .collect(toSet());
    if (!standing.equals(suspicions)) {
      heard.clear();
      // Restart the timer: a flapping member looks like a dispute each time it returns.
      disputedSince = NEVER;
    }
    suspicions = standing;
    heard.add(self);
    heard.addAll(gossip.seenBy());
    heard.retainAll(present);
  }

  private void updateTimers() {
    Set<Long> lost = new HashSet<>();
    for (Suspicion suspicion : suspicions) {
      if (suspicion.within(heard)) {
        disputedSince = Math.min(disputedSince, awakeMillis);
      } else if (heard.contains(suspicion.observer())) {
        lost.add(suspicion.subject());
        lostSince.putIfAbsent(suspicion.subject(), awakeMillis);
      }
    }
    lostSince.keySet().retainAll(lost);
    quorumSince = hasQuorum() ? Math.min(quorumSince, awakeMillis) : NEVER;
  }

  private Decision decide(boolean joinerWaits) {
    Set<Long> superseded = incarnations(this::isSuperseded);
    if (!superseded.isEmpty()) {
      return new Decision(Reason.SUPERSEDED, superseded);
    }
    if (lostSince.isEmpty()) {
      return new Decision(Reason.DISPUTED, settleDispute());
    }
    if (joinerWaits && !hasQuorum() && state.version() > 0) {
      // The node that waits may be the one that completes the quorum, or is needed for a recovery.
      return new Decision(Reason.LOST, lostFor(stableAfterMillis / 2));
    }
    // After an outage links come back one by one, so a quorum must last before it downs the rest.
    boolean entitled =
        lasted(quorumSince, stableAfterMillis)
            && isQuorum(member -> heard.contains(member.incarnation()));
    return new Decision(Reason.LOST, entitled ? lostFor(stableAfterMillis) : Set.of());
  }

  private boolean waitsToBeUp(Entry member) {
    return member.joining() && member.incarnation() != self && !isLost(member.incarnation());
  }

  private boolean isSuperseded(Entry member) {
    return member.incarnation() != self
        && members.subList(members.indexOf(member) + 1, members.size()).stream()
            .anyMatch(younger -> younger.node() == member.node());
  }

  /**
   * One party goes at a time, and only if a quorum stays. The choice spares shards' only copies,
   * then ends the most disputes, then spares the older member, which may run the coordinator.
   */
  private Set<Long> settleDispute() {
    // One member decides, since two might hold different placements and each down another party.
    boolean decides =
        members.stream()
            .filter(member -> heard.contains(member.incarnation()))
            .min(Comparator.comparingLong(this::disputesOf))
            .filter(member -> member.incarnation() == self)
            .isPresent();
    if (!decides || !lasted(disputedSince, stableAfterMillis)) {
      return Set.of();
    }
    return members.stream()
        .filter(party -> disputesOf(party) > 0 && isQuorum(other -> !other.equals(party)))
        .min(
            Comparator.comparingLong(this::onlyCopiesOn)
                .thenComparingLong(party -> -disputesOf(party))
                .thenComparingInt(party -> -members.indexOf(party)))
        .map(party -> Set.of(party.incarnation()))
        .orElse(Set.of());
  }

  private long disputesOf(Entry member) {
    return suspicions.stream()
        .filter(suspicion -> suspicion.within(heard) && suspicion.involves(member.incarnation()))
        .count();
  }

  private long onlyCopiesOn(Entry member) {
    return state.placements().stream()
        .filter(shard -> shard.inSync().stream().allMatch(copy -> copy.node() == member.node()))
        .count();
  }

  private boolean isQuorum(Predicate<Entry> side) {
    return state.isQuorum(members.stream().filter(side).map(Entry::node).collect(toSet()));
  }

  private Set<Long> incarnations(Predicate<Entry> wanted) {
    return members.stream().filter(wanted).map(Entry::incarnation).collect(toSet());
  }

  private Set<Long> lostFor(long millis) {
    return incarnations(
        member -> lasted(lostSince.getOrDefault(member.incarnation(), NEVER), millis));
  }

  private boolean lasted(long sinceMillis, long millis) {
    return sinceMillis <= awakeMillis - millis;
  }
}
