package io.psnode.shards.downing;

import static java.util.stream.Collectors.toSet;

import java.util.List;
import java.util.Set;
import java.util.function.Predicate;

/**
 * The members as one version of the gossip lists them, and which sets of them are a quorum.
 *
 * @param members by address, lowest first
 * @param oldest the member that runs the coordinator, or did until it was downed
 * @param suspicions they stand until their observer lifts them, even if that has died since
 * @param seenBy the members that are known to have seen this version
 */
public record GossipView(
    List<Entry> members, long oldest, Set<Suspicion> suspicions, Set<Long> seenBy) {
  /** Each step but the one to DOWN is taken only once all members have seen the last. */
  public enum Standing {
    JOINING,
    UP,
    LEAVING,
    EXITING,
    DOWN
  }

  public record Entry(long id, Standing standing) {}

  /** {@code observer} gets no answer to its heartbeats from {@code subject}. */
  public record Suspicion(long observer, long subject) {
    boolean within(Set<Long> nodes) {
      return nodes.contains(observer) && nodes.contains(subject);
    }

    boolean involves(long node) {
      return observer == node || subject == node;
    }
  }

  /** How many more of the {@code healthy} members may be lost, whichever they are. */
  public int spare(Predicate<Long> healthy) {
    return (int) Math.max(0, (lead(members, healthy) - 1) / 2);
  }

  GossipView downing(Set<Long> nodes) {
    List<Entry> after =
        members.stream()
            .map(one -> nodes.contains(one.id()) ? new Entry(one.id(), Standing.DOWN) : one)
            .toList();
    return new GossipView(after, oldest, suspicions, Set.of());
  }

  Set<Long> with(Standing... standings) {
    List<Standing> wanted = List.of(standings);
    return members.stream()
        .filter(member -> wanted.contains(member.standing()))
        .map(Entry::id)
        .collect(toSet());
  }

  /**
   * Whether {@code side} is a quorum, so that no other side can believe that it is one. A downed
   * member may be alive, and counted by those who have not heard of its downing, so those who have
   * heard must be a majority of all members too.
   *
   * @param witnesses the members that know of every downing
   */
  boolean hasQuorum(Set<Long> side, Set<Long> witnesses) {
    List<Entry> notDowned =
        members.stream().filter(member -> member.standing() != Standing.DOWN).toList();
    Set<Long> informed =
        notDowned.stream()
            .map(Entry::id)
            .filter(id -> side.contains(id) || witnesses.contains(id))
            .collect(toSet());
    return outweighs(notDowned, side) && outweighs(members, informed);
  }

  /** A majority, or half with the lowest address. */
  private static boolean outweighs(List<Entry> all, Set<Long> side) {
    long lead = lead(all, side::contains);
    return lead > 0
        || (lead == 0
            && all.stream()
                .filter(one -> one.standing() == Standing.UP || one.standing() == Standing.DOWN)
                .limit(1)
                .anyMatch(lowest -> side.contains(lowest.id())));
  }

  /**
   * A side's votes minus those against it. A joining or leaving member counts only against, as the
   * other side may already see it as up, or still do so.
   */
  private static long lead(List<Entry> all, Predicate<Long> side) {
    long lead = 0;
    for (Entry member : all) {
      if (side.test(member.id()) && member.standing() != Standing.DOWN) {
        lead += member.standing() == Standing.UP ? 1 : 0;
      } else {
        lead -= member.standing() == Standing.EXITING ? 0 : 1;
      }
    }
    return lead;
  }
}
