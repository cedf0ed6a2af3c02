package io.psnode.client.internal.rows;

import io.psnode.transport.GroupCalls.Seat;

/**
 * Who makes a call, and where it stands in a sync group's steps.
 *
 * @param step the step that the call's pulls need, unless it ends that step
 * @param endsStep whether the call's pushes are the member's share of a sync step
 */
public record StepContext(Seat seat, boolean sync, long step, boolean endsStep) {
  /** A call from outside any group. */
  public static final StepContext NO_GROUP = unsynchronized(new Seat(0, 0, 0));

  public static StepContext unsynchronized(Seat seat) {
    return new StepContext(seat, false, 0, false);
  }

  long readStep() {
    return endsStep ? step + 1 : step;
  }
}
