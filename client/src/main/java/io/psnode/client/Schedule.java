package io.psnode.client;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import java.io.Serializable;

/**
 * A learning rate for each step, counted from 0. Every machine computes the same bits.
 *
 * <pre>{@code
 * Schedule schedule = Schedule.cosine(0.1, 0, 9_500).warmUp(500);
 * table.push(ids, gradients, schedule.at(step));
 * }</pre>
 */
@FunctionalInterface
public interface Schedule extends Serializable {
  double at(long step);

  static Schedule constant(double lr) {
    checkNotNegative("lr", lr);
    return step -> lr;
  }

  /** Multiplies the rate by {@code gamma} after every {@code stepSize} steps. */
  static Schedule step(double lr, long stepSize, double gamma) {
    checkNotNegative("lr", lr);
    checkNotNegative("gamma", gamma);
    Limits.checkRange("stepSize", stepSize, 1, Long.MAX_VALUE);
    return step -> lr * StrictMath.pow(gamma, (double) Math.floorDiv(step, stepSize));
  }

  /** Multiplies the rate by {@code gamma} after every step. */
  static Schedule exponential(double lr, double gamma) {
    return step(lr, 1, gamma);
  }

  /** Goes from {@code lr} to {@code endLr} in {@code steps} equal steps, and stays there. */
  static Schedule linear(double lr, double endLr, long steps) {
    return polynomial(lr, endLr, steps, 1);
  }

  /** Like {@link #linear}, with the share of steps that remain raised to {@code power}. */
  static Schedule polynomial(double lr, double endLr, long steps, double power) {
    checkDecay(lr, endLr, steps);
    checkNotNegative("power", power);
    return step ->
        step >= steps
            ? endLr
            : endLr + (lr - endLr) * StrictMath.pow(1 - (double) step / steps, power);
  }

  /** Follows half a cosine from {@code lr} to {@code endLr} in {@code steps}, and stays there. */
  static Schedule cosine(double lr, double endLr, long steps) {
    checkDecay(lr, endLr, steps);
    return step ->
        step >= steps
            ? endLr
            : endLr + (lr - endLr) * (1 + StrictMath.cos(Math.PI * step / steps)) / 2;
  }

  /** First rises to this schedule's first rate in {@code steps} equal steps, and then runs it. */
  default Schedule warmUp(long steps) {
    Limits.checkRange("warm-up steps", steps, 0, Long.MAX_VALUE);
    return step -> step < steps ? at(0) * (step + 1) / steps : at(step - steps);
  }

  private static void checkDecay(double lr, double endLr, long steps) {
    checkNotNegative("lr", lr);
    checkNotNegative("endLr", endLr);
    Limits.checkRange("steps", steps, 1, Long.MAX_VALUE);
  }

  private static void checkNotNegative(String name, double value) {
    if (!Double.isFinite(value) || value < 0) {
      throw ErrorCode.INVALID.exception(name + " is " + value + "; it must be 0 or more");
    }
  }
}
