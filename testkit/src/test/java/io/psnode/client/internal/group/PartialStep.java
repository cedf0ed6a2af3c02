package io.psnode.client.internal.group;

import io.psnode.client.Batch;
import io.psnode.client.GroupMember;
import io.psnode.client.internal.rows.PartialCall;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.client.internal.rows.StepContext;
import io.psnode.client.internal.table.OperationList;

/** Leaves the shards as a trainer that dies in mid-push does. */
public final class PartialStep {
  private PartialStep() {}

  /** Ends the member's step with these pushes at these shards alone. */
  public static void endOnlyAt(GroupMember member, Batch pushes, int... shards) {
    GroupClient groups = ((JoinedMember) member).groups;
    var context = new StepContext(((JoinedMember) member).lease.seat, true, member.step(), true);
    PartialCall.run(groups.loop, groups.rows, OperationList.operationsOf(pushes), context, shards);
  }

  /** Ends the member's step, with no keys, at these shards alone. */
  public static void endOnlyAt(GroupMember member, int... shards) {
    RowClient calls = ((JoinedMember) member).groups.rows;
    StepContext context =
        new StepContext(((JoinedMember) member).lease.seat, true, member.step(), true);
    ((JoinedMember) member).groups.loop.run(calls.calls.empty(shards, context, calls.deadline()));
  }
}
