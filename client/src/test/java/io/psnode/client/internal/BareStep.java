package io.psnode.client.internal;

import io.psnode.api.internal.Section;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.rows.RowCall;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.client.internal.rows.StepContext;
import io.psnode.client.internal.rows.TableOperation;
import io.psnode.client.internal.rows.TableRef;
import io.psnode.transport.GroupCalls;
import java.util.List;

/** A member's push, for servers that keep no groups. */
public final class BareStep {
  private static final GroupCalls.Seat SEAT = new GroupCalls.Seat(1, 0, 1);

  private BareStep() {}

  public static void end(SparseTable table, long[] keys, float[] gradients) {
    push(table, keys, gradients, new StepContext(SEAT, true, 0, true));
  }

  private static RowCall push(
      SparseTable table, long[] keys, float[] gradients, StepContext context) {
    TableRef handle = (TableRef) table;
    RowClient calls = handle.calls();
    TableOperation push = new TableOperation(handle, Section.PUSH, 0, keys, gradients, null, 0, 0);
    return calls.run(List.of(push), context, calls.deadline());
  }
}
