package io.psnode.shards.consensus;

import java.util.Comparator;

/**
 * A coordinator's term. Its node and that node's run break ties, so no two coordinators share a
 * ballot, and one that restarts need not remember which it has used.
 */
public record Ballot(long term, long node, long run) implements Comparable<Ballot> {
  public static final Ballot NONE = new Ballot(0, 0, 0);

  private static final Comparator<Ballot> ORDER =
      Comparator.comparingLong(Ballot::term)
          .thenComparingLong(Ballot::node)
          .thenComparingLong(Ballot::run);

  @Override
  public int compareTo(Ballot other) {
    return ORDER.compare(this, other);
  }
}
