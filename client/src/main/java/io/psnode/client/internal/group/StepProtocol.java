package io.psnode.client.internal.group;

import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.rows.TableOperation;
import io.psnode.transport.GroupCalls;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** How a member pulls and ends its steps in one of the group modes: sync, ssp or async. */
interface StepProtocol {
  long firstStep(GroupCalls.Joined joined, Deadline deadline);

  void pull(List<TableOperation> pulls, long step, Deadline deadline);

  /** Sends the pushes of {@code step}, and then the pulls for the step after it. */
  void endStep(List<TableOperation> operations, long step, Deadline deadline);

  CompletableFuture<Void> endStepAsync(
      List<TableOperation> operations, long step, Deadline deadline);
}
