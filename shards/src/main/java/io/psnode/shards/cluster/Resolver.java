package io.psnode.shards.cluster;

import static io.psnode.shards.cluster.Roll.Standing.DOWN;
import static io.psnode.shards.cluster.Roll.Standing.EXITING;
import static io.psnode.shards.cluster.Roll.Standing.JOINING;
import static io.psnode.shards.cluster.Roll.Standing.LEAVING;
import static io.psnode.shards.cluster.Roll.Standing.UP;
import static java.util.stream.Collectors.toSet;

import io.psnode.shards.cluster.Roll.Suspicion;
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

  public enum Ground {
    OUTVOTED,
    LOST,
    DISPUTED
  }

  public record Decision(Ground ground, Set<Long> down) {}

  private final long self;
  private final long patienceMillis;
  private final Set<Long> heard = new HashSet<>();
  private final Set<Long> witnesses = new HashSet<>();
  private final Map<Long, Long> lostSince = new HashMap<>();
  private Set<Suspicion> suspicions = Set.of();
  private Set<Long> downed = Set.of();
  private Set<Long> condemned = Set.of();
  private List<Placement> placements = List.of();
  private long lastSeenMillis;
  private long awakeMillis;
  private long outvotedSince = NEVER;
  private long disputedSince = NEVER;

  public Resolver(long self, long patienceMillis, long nowMillis) {
    this.self = self;
    this.patienceMillis = patienceMillis;
    this.lastSeenMillis = nowMillis;
  }

  /** Where the shards are, which settles who of two disputants goes. */
  public void place(List<Placement> committed) {
    placements = committed;
  }

  /** Call it at every change of the gossip, and several times a second. */
  public Optional<Decision> see(Roll roll, long nowMillis) {
    awakeMillis += Math.min(nowMillis - lastSeenMillis, LONGEST_STEP_MILLIS);
    lastSeenMillis = nowMillis;
    Set<Long> present = roll.with(JOINING, UP, LEAVING, EXITING);
    listen(roll, present);
    keepTime(roll, present);
    // Deciding again before the last decision shows could down both parties to a dispute.
    if (!roll.with(JOINING, UP, LEAVING).contains(self)
        || condemned.stream().anyMatch(present::contains)) {
      return Optional.empty();
    }
    Decision decision = decide(roll);
    condemned = decision.down();
    return condemned.isEmpty() ? Optional.empty() : Optional.of(decision);
  }

  private void listen(Roll roll, Set<Long> present) {
    Set<Suspicion> standing =
        roll.suspicions().stream().filter(suspicion -> suspicion.within(present)).collect(toSet());
    if (!standing.equals(suspicions)) {
      heard.clear();
      disputedSince = NEVER; // A member that comes and goes looks like a disputant as it comes.
    }
    suspicions = standing;
    heard.add(self);
    heard.addAll(roll.seenBy());
    heard.retainAll(present);

    if (!downed.containsAll(roll.with(DOWN))) {
      witnesses.clear();
    }
    downed = roll.with(DOWN);
    witnesses.addAll(roll.seenBy());
    witnesses.retainAll(present);
  }

  private void keepTime(Roll roll, Set<Long> present) {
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
    boolean outvoted = !lost.isEmpty() && !roll.prevails(without(present, lost), witnesses);
    outvotedSince = outvoted ? Math.min(outvotedSince, awakeMillis) : NEVER;
    if (outvoted) {
      // If this member was the one cut off, it must not return with grudges that have ripened.
      lostSince.clear();
    }
  }

  private Decision decide(Roll roll) {
    if (lasted(outvotedSince, patienceMillis)) {
      return new Decision(Ground.OUTVOTED, Set.of(self));
    }
    Disputes disputes = new Disputes(suspicions, heard);
    if (suspicions.isEmpty() || !roll.prevails(heard, witnesses) || !isJudge(roll, disputes)) {
      return new Decision(Ground.LOST, Set.of());
    }
    // The lost go first, as their shards' last copies may be on a disputant.
    if (lostSince.isEmpty()) {
      return new Decision(Ground.DISPUTED, settle(roll, disputes));
    }
    // They hold up the removal of a downed coordinator, and with that its successor.
    long waitMillis = downed.contains(roll.oldest()) ? patienceMillis / 2 : patienceMillis;
    Set<Long> ripe = lostFor(waitMillis);
    // The downed may weigh more than the lost. If that would cost the majority, all go together.
    boolean now = ripe.equals(lostSince.keySet()) || roll.downing(ripe).prevails(heard, Set.of());
    return new Decision(Ground.LOST, now ? ripe : Set.of());
  }

  /** One judge, since two might know different placements, and each down another party. */
  private boolean isJudge(Roll roll, Disputes disputes) {
    Set<Long> eligible = without(roll.with(UP, LEAVING), lostSince.keySet());
    return roll.members().stream()
        .map(Roll.Entry::id)
        .filter(eligible::contains)
        .sorted(Comparator.comparingInt(member -> disputes.opponents(member).size()))
        .limit(1)
        .anyMatch(judge -> judge == self);
  }

  /** If every remedy leaves too few, nobody goes: they are one side, and the links may mend. */
  private Set<Long> settle(Roll roll, Disputes disputes) {
    if (!lasted(disputedSince, patienceMillis)) {
      return Set.of();
    }
    return disputes.remedies().stream()
        .filter(remedy -> roll.prevails(without(heard, remedy), witnesses))
        .min(Disputes.cheapestFirst(placements, roll.oldest()))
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
