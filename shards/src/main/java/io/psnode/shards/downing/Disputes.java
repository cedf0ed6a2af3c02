package io.psnode.shards.downing;

import io.psnode.shards.downing.GossipView.Suspicion;
import io.psnode.shards.replica.Placement;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/**
 * Partial partitions: suspicions between members that are all alive, and the sets of members whose
 * removal would end them.
 */
final class Disputes {
  /**
   * The choices grow exponentially with the members involved, so beyond this many the most disputed
   * one is removed without a search.
   */
  private static final int MAX_PARTIES_WEIGHED = 12;

  private final List<Suspicion> suspicions;

  Disputes(Set<Suspicion> among, Set<Long> alive) {
    this.suspicions = among.stream().filter(suspicion -> suspicion.within(alive)).toList();
  }

  /** Those that {@code node} cannot talk to, whichever of the two noticed. */
  Set<Long> opponents(long node) {
    Set<Long> opponents = new HashSet<>();
    for (Suspicion suspicion : suspicions) {
      if (suspicion.involves(node)) {
        opponents.add(suspicion.observer() == node ? suspicion.subject() : suspicion.observer());
      }
    }
    return opponents;
  }

  /** Sets of members whose removal would end every dispute. */
  List<Set<Long>> resolutions() {
    List<Set<Long>> found = new ArrayList<>();
    collectResolutions(Set.of(), found);
    return found;
  }

  /**
   * Orders removals by cost: first the shards that lose every copy, then the members removed, then
   * whether the coordinator must move, then the copies to rebuild.
   */
  static Comparator<Set<Long>> cheapestFirst(List<Placement> placements, long oldest) {
    return Comparator.<Set<Long>>comparingLong(
            going -> placements.stream().filter(shard -> losesAll(shard, going)).count())
        .thenComparingInt(Set::size)
        .thenComparing(going -> going.contains(oldest))
        .thenComparingLong(
            going -> placements.stream().mapToLong(shard -> copiesOn(shard, going)).sum());
  }

  private static boolean losesAll(Placement shard, Set<Long> going) {
    return copiesOn(shard, going) == shard.inSync().size();
  }

  private static long copiesOn(Placement shard, Set<Long> nodes) {
    return shard.inSync().stream().filter(copy -> nodes.contains(copy.node())).count();
  }

  /** Either the most disputed member goes, or all its opponents do. */
  private void collectResolutions(Set<Long> going, List<Set<Long>> found) {
    List<Long> ends = new ArrayList<>();
    for (Suspicion suspicion : suspicions) {
      if (going.stream().noneMatch(suspicion::involves)) {
        ends.add(suspicion.observer());
        ends.add(suspicion.subject());
      }
    }
    Set<Long> parties = new TreeSet<>(ends);
    if (parties.isEmpty()) {
      found.add(going);
      return;
    }
    long worst =
        Collections.max(parties, Comparator.comparingInt(one -> Collections.frequency(ends, one)));
    collectResolutions(union(going, Set.of(worst)), found);
    if (parties.size() <= MAX_PARTIES_WEIGHED) {
      collectResolutions(union(going, opponents(worst)), found);
    }
  }

  private static Set<Long> union(Set<Long> some, Set<Long> others) {
    Set<Long> all = new HashSet<>(some);
    all.addAll(others);
    return all;
  }
}
