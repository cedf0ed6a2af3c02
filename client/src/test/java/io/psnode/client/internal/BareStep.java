package io.psnode.client.internal;

import io.psnode.api.internal.Section;
import io.psnode.client.SparseTable;
import io.psnode.transport.GroupCalls;
import java.util.List;

/** A sync step for servers that keep no groups. */
public final class BareStep {
  private BareStep() {}

  public static void end(SparseTable table, long[] keys, float[] gradients) {
    Handle handle = (Handle) table;
    RowCalls calls = handle.client().rows;
    Operation push = new Operation(handle, Section.PUSH, 0, keys, gradients, null, 0, 0);
    calls.run(
        List.of(push), new Turn(new GroupCalls.Seat(1, 0, 1), true, 0, true), calls.deadline());
  }
}
