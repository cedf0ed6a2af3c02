package io.psnode.actors.control;

import static io.psnode.actors.rpc.RpcRouter.Access.WRITING_CLIENT;
import static io.psnode.actors.rpc.RpcRouter.Place.COORDINATOR;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.CompletableFuture.completedFuture;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.placement.RecoveryPlan;
import io.psnode.shards.state.NodeInfo;
import io.psnode.transport.Calls;
import io.psnode.transport.RecoverCalls;
import java.util.UUID;

/** Connects an operator's {@code recover} to the coordinator, which needs no quorum for it. */
public final class RecoverMethods {
  private RecoverMethods() {}

  public static void serve(NodeContext node) {
    node.rpc()
        .serve(
            RecoverCalls.PLAN,
            WRITING_CLIENT,
            COORDINATOR,
            Calls.None.class,
            none ->
                node.onCoordinator(
                    scope -> completedFuture(describe(planOf(scope.coordinator())))));
    node.rpc()
        .serve(
            RecoverCalls.RUN,
            WRITING_CLIENT,
            COORDINATOR,
            RecoverCalls.Run.class,
            run ->
                node.onCoordinator(scope -> completedFuture(run(scope.coordinator(), run.id()))));
  }

  private static Calls.None run(Coordinator coordinator, String agreedId) {
    RecoveryPlan plan = planOf(coordinator);
    // A repeat of a call whose answer was lost finds nothing to do.
    if (!plan.nothingToDo()) {
      if (!describe(plan).id().equals(agreedId)) {
        throw ErrorCode.CONFLICT.refusal("the cluster has changed meanwhile; run recover again");
      }
      coordinator.recover(plan);
    }
    return new Calls.None();
  }

  private static RecoveryPlan planOf(Coordinator coordinator) {
    RecoveryPlan plan = coordinator.planRecovery();
    if (plan == null) {
      throw ErrorCode.RETRY.refusal("the coordinator has not heard from every member yet");
    }
    return plan;
  }

  private static RecoverCalls.Plan describe(RecoveryPlan plan) {
    return new RecoverCalls.Plan(
        UUID.nameUUIDFromBytes(plan.toString().getBytes(UTF_8)).toString(),
        !plan.nothingToDo(),
        plan.gone().stream().map(NodeInfo::describe).toList(),
        plan.quorum(),
        plan.rolledBack(),
        plan.lost());
  }
}
