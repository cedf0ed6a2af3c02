package io.psnode.client.internal;

import io.psnode.client.PsClient;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.client.internal.rows.StepContext;
import io.psnode.transport.GroupCalls;

/** A client that claims a seat in a sync group which it has not joined. */
public final class Seatless {
  private Seatless() {}

  public static void awaitStep(PsClient ps) {
    RowClient calls = Client.of(ps).tables.rows;
    StepContext context = new StepContext(new GroupCalls.Seat(1, 0, 1), true, 5, false);
    calls.shardCount(calls.deadline());
    Client.of(ps).loop.run(calls.calls.empty(new int[] {0}, context, calls.deadline()));
  }
}
