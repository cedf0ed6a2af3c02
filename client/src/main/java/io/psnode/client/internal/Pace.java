package io.psnode.client.internal;

import io.psnode.transport.GroupCalls;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** How a member of one mode of group keeps pace with the others. */
interface Pace {
  long firstStep(GroupCalls.Joined joined, Deadline deadline);

  void pull(List<Operation> pulls, long step, Deadline deadline);

  /** Sends the pushes of {@code step}, and then the pulls for the step after it. */
  void endStep(List<Operation> operations, long step, Deadline deadline);

  CompletableFuture<Void> endStepAsync(List<Operation> operations, long step, Deadline deadline);
}
