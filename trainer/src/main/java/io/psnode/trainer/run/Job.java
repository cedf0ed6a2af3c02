package io.psnode.trainer.run;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.GroupSpec;
import io.psnode.trainer.model.ModelKind;
import org.jspecify.annotations.Nullable;

/**
 * What to train, and how.
 *
 * @param dim the factors of a feature, for the models that have any
 * @param dtype how a new model stores its factors
 * @param l2 the penalty on the parameters that a row touches
 * @param optimizer holds the first learning rate
 * @param validation null to train on all rows for all {@code epochs}
 */
public record Job(
    String modelName,
    ModelKind kind,
    int dim,
    TableSpec.Dtype dtype,
    int epochs,
    int batchRows,
    Optimizer optimizer,
    RateSchedule rates,
    double l2,
    long seed,
    Parallelism parallelism,
    @Nullable Validation validation) {

  /**
   * How rows are held out to find the best epoch.
   *
   * @param patience the epochs without progress after which training stops
   */
  public record Validation(double fraction, int patience) {}

  /**
   * Who trains.
   *
   * @param rank the one worker that this process runs, or {@link #ALL_RANKS}
   * @param staleness for ssp, how many steps a worker may lead the slowest by
   * @param strict whether the others wait for a dropped worker's replacement
   */
  public record Parallelism(
      GroupSpec.Mode mode, int workers, int rank, int staleness, boolean strict) {
    public static final int ALL_RANKS = -1;

    public static Parallelism of(GroupSpec.Mode mode, int workers) {
      return new Parallelism(mode, workers, ALL_RANKS, 0, false);
    }

    boolean sync() {
      return mode == GroupSpec.Mode.SYNC;
    }

    GroupSpec group(String name) {
      GroupSpec group =
          switch (mode) {
            case ASYNC -> GroupSpec.async(name);
            case SSP -> GroupSpec.ssp(name, staleness);
            // Summed, as workers scale their own gradients and StepCounter's pushes must stay
            // whole.
            case SYNC -> GroupSpec.sync(name).sum();
          };
      group = sync() || rank != ALL_RANKS ? group.size(workers) : group;
      return strict ? group.strict() : group;
    }
  }
}
