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
 * Decides which members are downed. Every member runs one, and shows it each version of the gossip.
 *
 * <p>A member is <em>heard</em> once it has seen the current suspicions, which proves that it lived
 * and was in touch after the last of them. Only heard members' suspicions count, so those that the
 * dead leave behind do no harm. One of three things must last for the patience:
 *
 * <pre>
 * outvoted   those not lost do not prevail           each of them downs itself
 * lost       a member is suspected and not heard     one member downs it, if the heard prevail
 * disputed   a heard member suspects another         one member downs the cheapest party
 * </pre>
 */
public final class Resolver {
  /** Time that a process spent frozen tells it nothing about the others. */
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

  /** Where the shards are, which settles who of two disputants goes. */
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
      disputedSince = NEVER; // A member that comes and goes looks like a disputant as it comes.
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
      // If this member was the one cut off, it must not return with grudges that have ripened.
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
    // The lost go first, as their shards' last copies may be on a disputant.
    if (lostSince.isEmpty()) {
      return new Decision(Reason.DISPUTED, settle(gossip, disputes));
    }
    // They hold up the removal of a downed coordinator, and with that its successor.
    long waitMillis = downed.contains(gossip.oldest()) ? stableAfterMillis / 2 : stableAfterMillis;
    Set<Long> overdue = lostFor(waitMillis);
    // The downed may weigh more than the lost. If that would cost the majority, all go together.
    boolean now =
        overdue.equals(lostSince.keySet()) || gossip.downing(overdue).hasQuorum(heard, Set.of());
    return new Decision(Reason.LOST, now ? overdue : Set.of());
  }

  /** One judge, since two might know different placements, and each down another party. */
  private boolean isDecider(GossipView gossip, Disputes disputes) {
    Set<Long> eligible = without(gossip.with(UP, LEAVING), lostSince.keySet());
    return gossip.members().stream()
        .map(GossipView.Entry::id)
        .filter(eligible::contains)
        .sorted(Comparator.comparingInt(member -> disputes.opponents(member).size()))
        .limit(1)
        .anyMatch(decider -> decider == self);
  }

  /** If every remedy leaves too few, nobody goes: they are one side, and the links may mend. */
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
