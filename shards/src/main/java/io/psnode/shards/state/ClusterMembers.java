package io.psnode.shards.state;

import java.util.HashSet;
import java.util.Set;

/**
 * Who the members are now, and which of them work. It steers decisions; their safety rests on
 * ballots and epochs.
 *
 * @param present the members that have not been downed or removed
 * @param unreachable those of them that the {@code FailureDetector} suspects
 */
public record ClusterMembers(Set<Long> present, Set<Long> unreachable) {
  public static final ClusterMembers NONE = new ClusterMembers(Set.of(), Set.of());

  public boolean gone(long node) {
    return !present.contains(node);
  }

  public Set<Long> healthy() {
    Set<Long> healthy = new HashSet<>();
    for (Long node : present) {
      if (!unreachable.contains(node)) {
        healthy.add(node);
      }
    }
    return healthy;
  }

  public boolean healthy(long node) {
    return present.contains(node) && !unreachable.contains(node);
  }
}
