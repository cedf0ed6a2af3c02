package io.psnode.trainer.run;

import io.psnode.client.Schedule;

/**
 * A learning-rate schedule whose length is not yet known.
 *
 * @param endLr where the linear, polynomial and cosine shapes end
 * @param gamma what the step and exponential shapes multiply by in each {@code stepSize} steps
 * @param stepSize 0 for one epoch
 */
public record RateSchedule(
    Shape shape,
    double lr,
    long warmUpSteps,
    double endLr,
    double gamma,
    long stepSize,
    double power) {

  /** How the rate falls. */
  public enum Shape {
    CONSTANT,
    STEP,
    LINEAR,
    POLYNOMIAL,
    EXPONENTIAL,
    COSINE;

    /** Whether the rate reaches {@code endLr} in the last step, which must then be known. */
    public boolean hasEnd() {
      return this == LINEAR || this == POLYNOMIAL || this == COSINE;
    }
  }

  public static RateSchedule constant(double lr) {
    return new RateSchedule(Shape.CONSTANT, lr, 0, 0, 1, 0, 1);
  }

  Schedule over(long steps, int epochs) {
    long falling = Math.max(1, steps - warmUpSteps);
    long period = stepSize > 0 ? stepSize : Math.max(1, steps / epochs);
    Schedule schedule =
        switch (shape) {
          case CONSTANT -> Schedule.constant(lr);
          case STEP -> Schedule.step(lr, period, gamma);
          case LINEAR -> Schedule.linear(lr, endLr, falling);
          case POLYNOMIAL -> Schedule.polynomial(lr, endLr, falling, power);
          case EXPONENTIAL -> Schedule.exponential(lr, StrictMath.pow(gamma, 1.0 / period));
          case COSINE -> Schedule.cosine(lr, endLr, falling);
        };
    return schedule.warmUp(warmUpSteps);
  }
}
