package io.psnode.client.internal;

import io.psnode.client.GroupMember;
import io.psnode.client.PsClient;

/** Leaves the shards as a trainer that dies in mid-push does. */
public final class TornStep {
  private TornStep() {}

  /** Ends the member's step, with no keys, at these shards alone. */
  public static void endOnlyAt(PsClient ps, GroupMember member, int... shards) {
    RowCalls calls = Client.of(ps).rows;
    Turn turn = new Turn(((Member) member).lease.seat, true, member.step(), true);
    calls.sendEmpty(shards, turn, calls.deadline());
  }
}
