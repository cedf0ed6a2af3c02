package io.psnode.client.internal.group;

import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.rows.RowCall;
import io.psnode.client.internal.rows.RowCalls;
import io.psnode.client.internal.rows.StepContext;
import io.psnode.transport.GroupCalls.Seat;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Finds the step at which a new member of a sync group starts. Its rank's previous holder may have
 * died in mid-push, leaving shards at different steps. In a strict group it repeats that step. In
 * any other it ends the step, with no keys, at the shards that are behind.
 */
public final class StepCatchUp {
  private final RowCalls calls;
  private final Seat seat;
  private final boolean strict;
  private final Deadline deadline;
  private final int[] shards;
  private @Nullable RowCall question;

  /** By shard: the step that it was collecting. */
  private long[] collecting = {};

  private long step;

  public StepCatchUp(RowCalls calls, Seat seat, boolean strict, Deadline deadline) {
    this.calls = calls;
    this.seat = seat;
    this.strict = strict;
    this.deadline = deadline;
    this.shards = IntStream.range(0, calls.shardCount()).toArray();
  }

  /** The next call to run, once the last has succeeded; null when {@link #step} is known. */
  public @Nullable RowCall next() {
    if (question == null) {
      question = calls.empty(shards, new StepContext(seat, true, 0, false), deadline);
      return question;
    }
    if (collecting.length == 0) {
      collecting = question.values();
      step = Arrays.stream(collecting).min().orElseThrow();
    }
    int[] behind = Arrays.stream(shards).filter(shard -> collecting[shard] <= step).toArray();
    return strict || behind.length == shards.length
        ? null
        : calls.empty(behind, new StepContext(seat, true, step++, true), deadline);
  }

  public long step() {
    return step;
  }
}
