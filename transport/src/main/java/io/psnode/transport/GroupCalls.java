package io.psnode.transport;

import io.psnode.api.internal.GroupDef;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The methods of CALL frames about groups and data queues, with their JSON. */
public final class GroupCalls {
  /** {@link Join} to {@link Joined}. */
  public static final String JOIN = "group.join";

  /** {@link Beat} to {@link Progress}. */
  public static final String BEAT = "group.beat";

  /** {@link Leave} to {@code Calls.Version}. */
  public static final String LEAVE = "group.leave";

  /** {@link Barrier} to {@link Progress}. */
  public static final String BARRIER = "group.barrier";

  /** {@link Take} to {@link Taken}. */
  public static final String TAKE = "queue.take";

  private GroupCalls() {}

  /**
   * Asks for a rank.
   *
   * @param rank -1 for the lowest that is free
   * @param member random for each attempt to join, so that a repeated call is harmless
   */
  public record Join(GroupDef group, int rank, long member) {}

  /**
   * A place in a group.
   *
   * @param step where a member of an async or ssp group starts
   * @param barriers how often each barrier has opened
   */
  public record Joined(
      long version, GroupDef group, int rank, long step, Map<String, Long> barriers) {}

  /** Identifies a member in its calls after joining: its group, its rank, and its random id. */
  public record Seat(int group, int rank, long member) {}

  /**
   * Renews the lease and reports progress.
   *
   * @param step the steps that the member has ended
   * @param awaitStep holds the answer until no awaited rank is behind this step
   * @param tables the ids of tables that a strict sync group is about to train for the first time
   */
  public record Beat(
      Seat seat, long step, long discarded, long awaitStep, @Nullable List<Integer> tables) {}

  /**
   * The answer to a wait.
   *
   * @param awaited the ranks that are still awaited; when it is not empty, ask again
   * @param dropped the ranks whose lease ran out
   */
  public record Progress(
      long version, long slowestStep, List<Integer> awaited, List<Integer> dropped) {}

  /**
   * Gives up a rank.
   *
   * @param finished false when the member gives up on its work, which counts as being dropped
   */
  public record Leave(Seat seat, long step, boolean finished) {}

  /** Arrives at a barrier that has opened {@code round} times before. */
  public record Barrier(Seat seat, String name, long round) {}

  /**
   * Reports a split done and asks for the next.
   *
   * @param source describes the data; every taker must give the same text, splits and epochs
   * @param done the ticket that the member has finished, or -1
   */
  public record Take(Seat seat, String queue, String source, int splits, int epochs, long done) {}

  /**
   * A piece of work: split {@code ticket % splits} of epoch {@code ticket / splits}.
   *
   * @param ticket -1 when there is none now: ask again unless {@code ended}
   */
  public record Taken(long ticket, boolean ended) {}
}
