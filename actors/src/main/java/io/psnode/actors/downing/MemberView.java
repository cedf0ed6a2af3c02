package io.psnode.actors.downing;

import static java.util.stream.Collectors.toUnmodifiableSet;

import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.pekko.actor.Address;

/**
 * The members of the Pekko cluster that this node is in, as it sees them now.
 *
 * @param self this node's incarnation
 * @param members those that have not been downed, oldest first
 * @param leader the oldest incarnation that has not been lost for long, which names this side; 0
 *     for none
 * @param quorum whether the members that are not lost hold a quorum of the voters
 */
public record MemberView(long self, List<Member> members, long leader, boolean quorum) {
  /** The view of a node that is no member. */
  public static final MemberView OUTSIDE = new MemberView(0, List.of(), 0, false);

  /**
   * One member.
   *
   * @param incarnation Pekko's UID, which is new each time that the node joins
   * @param node its lasting id
   * @param up every member has heard of it
   * @param unreachable some member suspects it
   * @param missed this node does
   * @param lost it is suspected, and no other member has heard from it either
   */
  public record Member(
      long incarnation,
      long node,
      Address address,
      boolean up,
      boolean unreachable,
      boolean missed,
      boolean lost) {}

  public boolean isMember() {
    return lists(self);
  }

  public boolean isUp() {
    return members.stream().anyMatch(member -> member.incarnation() == self && member.up());
  }

  public boolean lists(long incarnation) {
    return members.stream().anyMatch(member -> member.incarnation() == incarnation);
  }

  /** The members that are not lost: this node's side of any partition. */
  public List<Member> side() {
    return members.stream().filter(member -> !member.lost()).toList();
  }

  public boolean reaches(long incarnation) {
    return side().stream().anyMatch(member -> member.incarnation() == incarnation);
  }

  /** The lasting ids of {@link #side}. */
  public Set<Long> reachedNodes() {
    return side().stream().map(Member::node).collect(toUnmodifiableSet());
  }

  /** The newest incarnation of each node, by its lasting id. */
  public Map<Long, Member> byNode() {
    Map<Long, Member> newest = new HashMap<>();
    members.forEach(member -> newest.put(member.node(), member));
    return newest;
  }

  /** The lasting ids of the members that this node's own failure detector suspects. */
  public Set<Long> missedNodes() {
    return byNode().values().stream()
        .filter(Member::missed)
        .map(Member::node)
        .collect(toUnmodifiableSet());
  }

  /** The lasting ids of the members that are up, oldest first. */
  public List<Long> upNodes() {
    Collection<Member> newest = byNode().values();
    return members.stream()
        .filter(member -> member.up() && newest.contains(member))
        .map(Member::node)
        .toList();
  }
}
