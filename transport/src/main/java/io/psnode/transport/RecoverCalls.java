package io.psnode.transport;

import java.util.List;

/** The methods of CALL frames with which an operator goes on without members that are gone. */
public final class RecoverCalls {
  /** {@link Calls.None} to {@link Plan}. It changes nothing. */
  public static final String PLAN = "recover.plan";

  /**
   * {@link Run} to {@link Calls.None}. The recovery has been committed once {@link #PLAN} finds it
   * no longer needed.
   */
  public static final String RUN = "recover.run";

  private RecoverCalls() {}

  /**
   * What a recovery would do.
   *
   * @param id stands for all that the plan says, so that only the plan that was shown is run
   * @param gone the absent nodes, which the cluster would forget along with their copies
   * @param quorum whether the other nodes are a quorum, and so know what was decided last
   * @param rolledBackShards they would go on from a copy that may lack acknowledged writes
   * @param lostShards no copy of them is left
   */
  public record Plan(
      String id,
      boolean needed,
      List<String> gone,
      boolean quorum,
      List<Integer> rolledBackShards,
      List<Integer> lostShards) {}

  public record Run(String id) {}
}
