package io.psnode.actors.membership;

import io.psnode.actors.downing.MemberView;
import io.psnode.transport.Handshake.Side;
import java.util.Comparator;

/**
 * Makes two Pekko clusters of one ps-node cluster become one: each member of the lesser side
 * restarts its membership and joins the greater. This is also how a node that was cut off learns
 * that the others have removed it.
 */
final class MergeRule {
  /** Members of one side agree on all three, so they all go or all stay. */
  static final Comparator<Side> RANK =
      Comparator.comparing(Side::quorum)
          .thenComparingInt(Side::size)
          .thenComparingLong(Side::leader);

  private MergeRule() {}

  /** This node's side, as it tells it to the node of incarnation {@code caller}. */
  static Side sideOf(MemberView view, long caller) {
    return new Side(
        view.quorum(), view.side().size(), view.leader(), view.lists(caller), view.reaches(caller));
  }

  /** Whether this member must go over to the side of the member {@code other}. */
  static boolean mustYield(MemberView own, long other, Side theirs) {
    if (theirs.reachesCaller()) {
      // Either both are on one side, or the other was frozen or has left, and its view is stale.
      return false;
    }
    // Members that list each other mend by gossip, once their cluster ports reach each other.
    boolean acquainted = theirs.listsCaller() && own.lists(other);
    // One of the two has only just joined, and the other has yet to hear of it.
    boolean sameLeader = own.reaches(theirs.leader());
    // A member that has just thawed still counts those who have removed it since.
    boolean outdated = own.quorum() && theirs.listsCaller() && !own.lists(other);
    return !acquainted && !sameLeader && !outdated && RANK.compare(theirs, sideOf(own, other)) > 0;
  }
}
