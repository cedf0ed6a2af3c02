package io.psnode.shards.liveness;

import io.psnode.shards.state.ClusterState;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;

/**
 * What each member says that it misses, and the suspects that follow from it. One member's word is
 * not enough, since it may be the sick one. A member is suspected if
 *
 * <ul>
 *   <li>two members miss it, or the only member that is left to miss it does; or
 *   <li>it has for some time missed two members that are alive, so that the fault is at its end.
 * </ul>
 *
 * The most accused member is judged first, and a suspect's word counts for nothing.
 */
final class Witnesses {
  /** After a restart or an outage, links come back one by one. */
  private static final int DEAFNESS_MILLIS = 1_000;

  private final long self;

  /** Has an entry for each member that has testified lately, and so is alive. */
  private final Map<Long, Set<Long>> missedBy = new HashMap<>();

  private final Map<Long, Long> deafSinceMillis = new HashMap<>();

  Witnesses(long self) {
    this.self = self;
  }

  /** Returns whether this is news. */
  boolean take(long witness, Set<Long> missed) {
    return !missed.equals(missedBy.put(witness, missed));
  }

  void keepOnly(Set<Long> witnesses) {
    missedBy.keySet().retainAll(witnesses);
  }

  /** Whether nobody misses anybody. */
  boolean calm() {
    for (Set<Long> missed : missedBy.values()) {
      if (!missed.isEmpty()) {
        return false;
      }
    }
    return true;
  }

  Set<Long> accusersOf(long node) {
    Set<Long> accusers = new HashSet<>();
    missedBy.forEach(
        (witness, missed) -> {
          if (missed.contains(node)) {
            accusers.add(witness);
          }
        });
    return accusers;
  }

  Set<Long> suspects(Set<Long> present, ClusterState state, long nowMillis) {
    if (calm()) {
      deafSinceMillis.clear();
      return Set.of();
    }
    Set<Long> trusted = new TreeSet<>(present);
    for (Optional<Long> next = mostAccused(trusted, state);
        next.isPresent();
        next = mostAccused(trusted, state)) {
      trusted.remove(next.get());
    }
    distrustDeaf(trusted, state, nowMillis);
    Set<Long> suspects = new HashSet<>(present);
    suspects.removeAll(trusted);
    return Set.copyOf(suspects);
  }

  private Optional<Long> mostAccused(Set<Long> trusted, ClusterState state) {
    return trusted.stream()
        .filter(node -> isConvicted(node, trusted, state))
        .max(
            Comparator.comparingLong((Long node) -> accusations(node, trusted))
                .thenComparing(node -> !alive(node)));
  }

  private boolean isConvicted(long node, Set<Long> trusted, ClusterState state) {
    long accusations = accusations(node, trusted);
    if (alive(node)) {
      return accusations >= 2 && canDoWithout(node, trusted, state);
    }
    return accusations >= 2
        || (accusations == 1
            && trusted.stream().filter(other -> other != node && inTouch(other)).count() == 1);
  }

  private void distrustDeaf(Set<Long> trusted, ClusterState state, long nowMillis) {
    Set<Long> deaf = new TreeSet<>();
    for (long node : trusted) {
      Set<Long> missed = missedBy.getOrDefault(node, Set.of());
      if (missed.stream().filter(other -> trusted.contains(other) && alive(other)).count() >= 2) {
        deaf.add(node);
      }
    }
    deafSinceMillis.keySet().retainAll(deaf);
    for (long node : deaf) {
      long since = deafSinceMillis.computeIfAbsent(node, key -> nowMillis);
      if (nowMillis - since >= DEAFNESS_MILLIS && canDoWithout(node, trusted, state)) {
        trusted.remove(node);
      }
    }
  }

  private long accusations(long node, Set<Long> trusted) {
    long count = 0;
    for (Map.Entry<Long, Set<Long>> testimony : missedBy.entrySet()) {
      count += trusted.contains(testimony.getKey()) && testimony.getValue().contains(node) ? 1 : 0;
    }
    return count;
  }

  private boolean alive(long node) {
    return missedBy.containsKey(node);
  }

  private boolean inTouch(long node) {
    return alive(node) || !missedBy.getOrDefault(self, Set.of()).contains(node);
  }

  /** A member that can still vote is not given up if nothing could be decided without it. */
  private static boolean canDoWithout(long node, Set<Long> trusted, ClusterState state) {
    return state.isQuorum(trusted.stream().filter(other -> other != node).toList());
  }
}
