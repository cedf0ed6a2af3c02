package io.psnode.trainer.run;

import io.psnode.trainer.dataset.Dataset;

/** Receives training's progress, from any of its threads. */
public interface TrainingListener extends Dataset.Listener {
  /**
   * A worker of this process has ended a step.
   *
   * @param step how far the whole job has come, of {@code steps}
   * @param meanLoss of the step's rows, before the step
   */
  default void stepped(long step, long steps, int rows, double meanLoss) {}
}
