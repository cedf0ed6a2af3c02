package io.psnode.actors.downing;

import io.psnode.shards.downing.GossipView;
import io.psnode.shards.downing.GossipView.Standing;
import io.psnode.shards.downing.GossipView.Suspicion;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.pekko.cluster.ClusterEvent.CurrentClusterState;
import org.apache.pekko.cluster.Member;
import org.apache.pekko.cluster.MemberStatus;
import org.apache.pekko.cluster.Reachability;
import scala.jdk.javaapi.CollectionConverters;

/** Converts Pekko's membership state into a {@link GossipView}, which has no Pekko types. */
public final class GossipViews {
  private GossipViews() {}

  public static GossipView of(CurrentClusterState state, Set<Suspicion> suspicions) {
    List<GossipView.Entry> members = new ArrayList<>();
    Set<Long> seenBy = new HashSet<>();
    Member oldest = null;
    for (Member member : state.getMembers()) {
      Standing standing = standing(member.status());
      members.add(new GossipView.Entry(id(member), standing));
      if (state.seenBy().contains(member.address())) {
        seenBy.add(id(member));
      }
      if (oldest == null || member.isOlderThan(oldest)) {
        oldest = member;
      }
    }
    return new GossipView(members, oldest == null ? 0 : id(oldest), suspicions, seenBy);
  }

  /** Pekko's public events say who is suspected, and only this internal table says by whom. */
  static Set<Suspicion> suspicions(Reachability table) {
    Set<Suspicion> suspicions = new HashSet<>();
    for (Reachability.Record row : CollectionConverters.asJava(table.records())) {
      if (!table.isReachable(row.observer(), row.subject())) {
        suspicions.add(new Suspicion(row.observer().longUid(), row.subject().longUid()));
      }
    }
    return suspicions;
  }

  static long id(Member member) {
    return member.uniqueAddress().longUid();
  }

  private static Standing standing(MemberStatus status) {
    if (status.equals(MemberStatus.joining()) || status.equals(MemberStatus.weaklyUp())) {
      return Standing.JOINING;
    } else if (status.equals(MemberStatus.leaving())) {
      return Standing.LEAVING;
    } else if (status.equals(MemberStatus.exiting())) {
      return Standing.EXITING;
    } else if (status.equals(MemberStatus.down()) || status.equals(MemberStatus.removed())) {
      return Standing.DOWN;
    }
    return Standing.UP;
  }
}
