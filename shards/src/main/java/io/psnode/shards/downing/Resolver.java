package io.psnode.shards.downing;

import static io.psnode.shards.downing.GossipView.Standing.DOWN;
import static io.psnode.shards.downing.GossipView.Standing.EXITING;
import static io.psnode.shards.downing.GossipView.Standing.JOINING;
import static io.psnode.shards.downing.GossipView.Standing.LEAVING;
import static io.psnode.shards.downing.GossipView.Standing.UP;
import static java.util.stream.Collectors.toSet;

import io.psnode.shards.downing.GossipView.Suspicion;
import io.psnode.shards.replica.Placement;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * The split brain resolver: decides which members are downed. Every member runs one, and shows it
 * each version of the gossip.
 *
 * <p>A member is <em>heard</em> once it has seen the current suspicions, which proves that it lived
 * and was in touch after the last of them. Only heard members' suspicions count, so those that the
 * dead leave behind do no harm. One of three things must last for {@code stable-after}:
 *
 * <pre>
 * outvoted   those not lost have no quorum           each of them downs itself
 * lost       a member is suspected and not heard     one member downs it, if the heard are a quorum
 * disputed   a heard member suspects another         one member downs the cheapest party
 * </pre>
 */
public final class Resolver {
  /**
   * Caps the time counted between two calls, since a process that was frozen learned nothing about
   * the others meanwhile.
   */
  private static final long LONGEST_STEP_MILLIS = 1_000;

  private static final long NEVER = Long.MAX_VALUE;

  public enum Reason {
    OUTVOTED,
    LOST,
    DISPUTED
  }

  public record Decision(Reason reason, Set<Long> down) {}

  private final long self;
  private final long stableAfterMillis;
  private final Set<Long> heard = new HashSet<>();
  private final Set<Long> witnesses = new HashSet<>();
  private final Map<Long, Long> lostSince = new HashMap<>();
  private Set<Suspicion> suspicions = Set.of();
  private Set<Long> downed = Set.of();
  private Set<Long> toBeDowned = Set.of();
  private List<Placement> placements = List.of();
  private long lastSeenMillis;
  private long awakeMillis;
  private long outvotedSince = NEVER;
  private long disputedSince = NEVER;

  public Resolver(long self, long stableAfterMillis, long nowMillis) {
    this.self = self;
    this.stableAfterMillis = stableAfterMillis;
    this.lastSeenMillis = nowMillis;
  }

  /** Where the shards are, which settles which side of a dispute is downed. */
  public void place(List<Placement> committed) {
    placements = committed;
  }

  /** Call it at every change of the gossip, and several times a second. */
  public Optional<Decision> observe(GossipView gossip, long nowMillis) {
    awakeMillis += Math.min(nowMillis - lastSeenMillis, LONGEST_STEP_MILLIS);
    lastSeenMillis = nowMillis;
    Set<Long> present = gossip.with(JOINING, UP, LEAVING, EXITING);
    updateHeard(gossip, present);
    updateTimers(gossip, present);
    // Deciding again before the last decision shows could down both parties to a dispute.
    if (!gossip.with(JOINING, UP, LEAVING).contains(self)
        || toBeDowned.stream().anyMatch(present::contains)) {
      return Optional.empty();
    }
    Decision decision = decide(gossip);
    toBeDowned = decision.down();
    return toBeDowned.isEmpty() ? Optional.empty() : Optional.of(decision);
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

    if (!downed.containsAll(gossip.with(DOWN))) {
      witnesses.clear();
    }
    downed = gossip.with(DOWN);
    witnesses.addAll(gossip.seenBy());
    witnesses.retainAll(present);
  }

  private void updateTimers(GossipView gossip, Set<Long> present) {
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
    boolean outvoted = !lost.isEmpty() && !gossip.hasQuorum(without(present, lost), witnesses);
    outvotedSince = outvoted ? Math.min(outvotedSince, awakeMillis) : NEVER;
    if (outvoted) {
      // If this member was the one cut off, it must not down others on its return for the time that
      // it could not hear them.
      lostSince.clear();
    }
  }

  private Decision decide(GossipView gossip) {
    if (lasted(outvotedSince, stableAfterMillis)) {
      return new Decision(Reason.OUTVOTED, Set.of(self));
    }
    Disputes disputes = new Disputes(suspicions, heard);
    if (suspicions.isEmpty()
        || !gossip.hasQuorum(heard, witnesses)
        || !isDecider(gossip, disputes)) {
      return new Decision(Reason.LOST, Set.of());
    }
    // Down lost members before settling disputes, as their shards' last copies may be on a party to
    // a dispute.
    if (lostSince.isEmpty()) {
      return new Decision(Reason.DISPUTED, settle(gossip, disputes));
    }
    // Wait less if the coordinator is downed: lost members delay its removal, and so the start of
    // its successor.
    long waitMillis = downed.contains(gossip.oldest()) ? stableAfterMillis / 2 : stableAfterMillis;
    Set<Long> overdue = lostFor(waitMillis);
    // A downed member can count against a quorum more than a lost one. If downing only the overdue
    // would cost the quorum, wait and down all the lost together.
    boolean now =
        overdue.equals(lostSince.keySet()) || gossip.downing(overdue).hasQuorum(heard, Set.of());
    return new Decision(Reason.LOST, now ? overdue : Set.of());
  }

  /**
   * Only one member decides, since two might know different placements and each down a different
   * party.
   */
  private boolean isDecider(GossipView gossip, Disputes disputes) {
    Set<Long> eligible = without(gossip.with(UP, LEAVING), lostSince.keySet());
    return gossip.members().stream()
        .map(GossipView.Entry::id)
        .filter(eligible::contains)
        .sorted(Comparator.comparingInt(member -> disputes.opponents(member).size()))
        .limit(1)
        .anyMatch(decider -> decider == self);
  }

  /** If every resolution would leave no quorum, nobody is downed, and the links may yet recover. */
  private Set<Long> settle(GossipView gossip, Disputes disputes) {
    if (!lasted(disputedSince, stableAfterMillis)) {
      return Set.of();
    }
    return disputes.resolutions().stream()
        .filter(resolution -> gossip.hasQuorum(without(heard, resolution), witnesses))
        .min(Disputes.cheapestFirst(placements, gossip.oldest()))
        .orElse(Set.of());
  }

  private Set<Long> lostFor(long millis) {
    return lostSince.entrySet().stream()
        .filter(entry -> lasted(entry.getValue(), millis))
        .map(Map.Entry::getKey)
        .collect(toSet());
  }

  private boolean lasted(long sinceMillis, long millis) {
    return sinceMillis <= awakeMillis - millis;
  }

  private static Set<Long> without(Set<Long> all, Set<Long> some) {
    return all.stream().filter(node -> !some.contains(node)).collect(toSet());
  }
}
