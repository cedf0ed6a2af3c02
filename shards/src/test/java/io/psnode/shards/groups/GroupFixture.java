package io.psnode.shards.groups;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Event;
import io.psnode.shards.state.Group;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;

/** A draft in which members join and leave the group "job". */
public final class GroupFixture {
  static final long LEASE_MILLIS = 1_000;

  final ClusterState.Draft draft = new ClusterState.Draft(ClusterState.UNKNOWN);

  static GroupDef job(String mode, int size, boolean strict) {
    return new GroupDef(0, "job", mode, size, false, strict, 0, -1, LEASE_MILLIS, 0);
  }

  public static void assertRefused(ThrowingCallable call, ErrorCode code, String message) {
    assertThatThrownBy(call)
        .hasMessageContaining(message)
        .extracting(failure -> Refusal.of(failure).code())
        .isEqualTo(code);
  }

  /** Returns the member's rank. */
  int join(GroupDef def, int rank, long member) {
    return Groups.join(draft, def, rank, member, 0, 0).rank();
  }

  boolean leave(int rank, long member, boolean finished) {
    return Groups.leave(draft, group().def().id(), rank, member, 0, finished, 0);
  }

  Group group() {
    return draft.groups.get(0);
  }

  List<Group.State> states() {
    return group().seats().stream().map(Group.Seat::state).toList();
  }

  List<String> events() {
    return draft.build().events().stream().map(Event::text).toList();
  }
}
