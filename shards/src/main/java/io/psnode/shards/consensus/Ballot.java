package io.psnode.shards.consensus;

/**
 * A Paxos ballot: a coordinator's term. The node breaks ties, so two coordinators never share one.
 */
public record Ballot(long term, long node) implements Comparable<Ballot> {
  public static final Ballot NONE = new Ballot(0, 0);

  @Override
  public int compareTo(Ballot other) {
    return term != other.term ? Long.compare(term, other.term) : Long.compare(node, other.node);
  }
}
