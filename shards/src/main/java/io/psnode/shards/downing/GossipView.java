package io.psnode.shards.downing;

import java.util.List;
import java.util.Set;

/**
 * The members as one version of the gossip lists them. Members are named by their incarnation,
 * which is new each time that a node joins.
 *
 * @param members those that have not been downed, oldest first
 * @param suspicions they stand until their observer lifts them, even if that has died since
 * @param seenBy the members that are known to have seen this version
 */
public record GossipView(List<Entry> members, Set<Suspicion> suspicions, Set<Long> seenBy) {
  /**
   * One member.
   *
   * @param node its lasting id, by which the cluster's state knows it
   * @param joining some member has yet to hear of it
   */
  public record Entry(long incarnation, long node, boolean joining) {}

  /** {@code observer} gets no answer to its heartbeats from {@code subject}. */
  public record Suspicion(long observer, long subject) {
    boolean within(Set<Long> incarnations) {
      return incarnations.contains(observer) && incarnations.contains(subject);
    }

    boolean involves(long incarnation) {
      return observer == incarnation || subject == incarnation;
    }
  }
}
