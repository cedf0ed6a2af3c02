package io.psnode.client.internal;

import io.psnode.api.internal.Section;
import io.psnode.client.SparseTable;
import io.psnode.transport.GroupCalls;
import java.util.List;

/** A member's push, for servers that keep no groups. */
public final class BareStep {
  private static final GroupCalls.Seat SEAT = new GroupCalls.Seat(1, 0, 1);

  private BareStep() {}

  public static void end(SparseTable table, long[] keys, float[] gradients) {
    push(table, keys, gradients, new Turn(SEAT, true, 0, true));
  }

  private static RowCall push(SparseTable table, long[] keys, float[] gradients, Turn turn) {
    Handle handle = (Handle) table;
    RowCalls calls = handle.client().rows;
    Operation push = new Operation(handle, Section.PUSH, 0, keys, gradients, null, 0, 0);
    return calls.run(List.of(push), turn, calls.deadline());
  }
}
