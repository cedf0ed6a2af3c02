package io.psnode.trainer.run;

import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.model.Evaluation;
import io.psnode.trainer.model.Model;
import io.psnode.trainer.model.Scorer;
import java.time.LocalTime;
import java.time.ZoneId;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** What the workers of one process share: the model, the counts, and the decision to stop. */
final class RunState {
  private final Job job;
  private final Model model;
  private final Dataset data;
  private final @Nullable Dataset test;
  private final TrainingListener listener;

  private long highestStarted = -1;
  private boolean stopping;
  private long rows;
  private long epochRows;
  private double epochLoss;
  private int reportedEpochs;
  private List<Integer> dropped = List.of();

  RunState(Job job, Model model, Dataset data, @Nullable Dataset test, TrainingListener listener) {
    this.job = job;
    this.model = model;
    this.data = data;
    this.test = test;
    this.listener = listener;
  }

  Job job() {
    return job;
  }

  Model model() {
    return model;
  }

  Dataset data() {
    return data;
  }

  void note(String text) {
    listener.note(text);
  }

  /** A sync step that one worker has begun is ended by all, so a stop falls between two steps. */
  synchronized boolean mayStart(long step) {
    if (stopping) {
      return job.parallelism().sync() && step <= highestStarted;
    }
    highestStarted = Math.max(highestStarted, step);
    return true;
  }

  synchronized void stop() {
    stopping = true;
  }

  void stepped(long step, long steps, int stepRows, double lossSum) {
    synchronized (this) {
      rows += stepRows;
      epochRows += stepRows;
      epochLoss += lossSum;
    }
    listener.stepped(step, steps, stepRows, lossSum / Math.max(1, stepRows));
  }

  synchronized void noteDropped(List<Integer> ranks) {
    for (int rank : ranks) {
      if (!dropped.contains(rank)) {
        String remedy =
            job.parallelism().sync()
                ? "its share of the data is left out until it is started again"
                : "its split goes to another";
        LocalTime now = LocalTime.now(ZoneId.systemDefault()).truncatedTo(ChronoUnit.SECONDS);
        note("by " + now + " rank " + rank + " had been dropped; " + remedy);
      }
    }
    dropped = ranks;
  }

  /**
   * Tests the model after this many epochs, unless another worker has. That worker's next sync step
   * waits for it, so the figures of a sync run are those of one model.
   *
   * @param validationLoss NaN if no rows are held out
   */
  Evaluation endEpochs(int epochs, double validationLoss) {
    List<String> figures = new ArrayList<>();
    synchronized (this) {
      if (epochs <= reportedEpochs) {
        return Evaluation.NONE;
      }
      if (epochRows > 0) {
        figures.add(String.format(Locale.ROOT, " training loss %.4f", epochLoss / epochRows));
      }
      reportedEpochs = epochs;
      epochRows = 0;
      epochLoss = 0;
    }
    if (!Double.isNaN(validationLoss)) {
      String name = model.settings().regression() ? "RMSE" : "logloss";
      figures.add(String.format(Locale.ROOT, " validation %s %.4f", name, validationLoss));
    }
    Evaluation evaluation = evaluate();
    if (test != null) {
      figures.add(" test " + evaluation.text());
    }
    String outOf = job.validation() == null ? "/" + job.epochs() : "";
    note("epoch " + epochs + outOf + ":" + String.join(",", figures));
    return evaluation;
  }

  Evaluation evaluate() {
    return test == null ? Evaluation.NONE : new Scorer(model).evaluate(test);
  }

  synchronized long rows() {
    return rows;
  }
}
