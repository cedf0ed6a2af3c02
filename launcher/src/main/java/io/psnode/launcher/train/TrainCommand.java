package io.psnode.launcher.train;

import io.psnode.api.PsException;
import io.psnode.api.internal.Limits;
import io.psnode.client.ConnectOptions;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.cli.ExitHook;
import io.psnode.launcher.settings.ClientOptions;
import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.model.Model;
import io.psnode.trainer.run.Job;
import io.psnode.trainer.run.Progress;
import io.psnode.trainer.run.Trainer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code ps-node train}. Flags and files are checked before a model is touched. */
@Command(
    name = "train",
    description = "Train a model on files. Without --seeds, on a server inside this process.",
    sortOptions = false,
    abbreviateSynopsis = true,
    footer = {
      "",
      "Examples:",
      "  ps-node train --train a9a --test a9a.t --save my-model",
      "  ps-node train --train clicks.csv --label clicked --numeric age,price --model fm",
      "  ps-node train --train ratings.csv --model mf --user userId --item movieId --label rating",
      "  ps-node train --seeds ps-1:7355 --train logs/ --format criteo \\",
      "      --mode sync --workers 4 --rank 0"
    })
public final class TrainCommand implements Runnable {
  private static final Duration STOP_PATIENCE = Duration.ofSeconds(5);

  @Mixin DataFlags data;
  @Mixin JobFlags jobFlags;

  @Option(
      names = "--model-name",
      paramLabel = "model",
      description = "Tells apart the models of one cluster or folder.")
  String modelName = "model";

  @Option(
      names = "--save",
      paramLabel = "DIR",
      description =
          "Without --seeds: keep the model here. One that is here already is trained further.")
  @Nullable Path save;

  @Option(
      names = "--no-save",
      description = "Keep no model. By default it goes to a new folder in ./ps-node-models.")
  boolean noSave;

  @Option(
      names = "--wire-type",
      paramLabel = "float32",
      description = "Or float16, bfloat16: half the bytes for weights and gradients in transit.")
  ConnectOptions.WireType wire = ConnectOptions.WireType.FLOAT32;

  @Mixin ClientOptions client;

  @Override
  public void run() {
    jobFlags.check();
    Limits.checkName("model", modelName);
    if (!client.hasSeeds() && jobFlags.rank != null && jobFlags.workers > 1) {
      throw CommandFailure.usage(
          "--rank needs --seeds, since the ranks share a cluster; or leave it out to run all here");
    }
    if (save != null && client.hasSeeds()) {
      throw CommandFailure.usage(
          "--save is for runs without --seeds; a cluster keeps the model, and 'checkpoint' saves it");
    }
    if (save != null && noSave) {
      throw CommandFailure.usage("--save and --no-save contradict each other; give only one");
    }
    TrainReport report;
    try (Progress progress = Progress.on(client.output().err());
        Dataset train = data.openTrain(jobFlags.kind, jobFlags.regression(), progress);
        Dataset test = data.openTest(train, text -> progress.note(text));
        ModelFolder folder =
            client.hasSeeds() || noSave ? null : ModelFolder.of(save, modelName, progress::note);
        ModelHost host =
            client.hasSeeds()
                ? ModelHost.cluster(client, wire)
                : ModelHost.embedded(client, wire, folder == null ? null : folder.path())) {
      report = train(host, folder, train, test, progress);
    }
    client.output().result(report, report.text());
  }

  private TrainReport train(
      ModelHost host,
      @Nullable ModelFolder folder,
      Dataset train,
      @Nullable Dataset test,
      Progress progress) {
    Schema.Columns columns = train.schema().columns();
    if (columns != null && train.schema().format() == Format.CSV) {
      progress.note(columns.describe(train.fit().encoding().inferredColumns()));
    }
    Job job = jobFlags.job(modelName, train.summary(), progress::note);
    Trainer trainer = new Trainer(host.ps(), job, train, test, progress);
    // Counted down once this thread needs the server no more, as the process ends with the hook.
    CountDownLatch saved = new CountDownLatch(1);
    AtomicBoolean interrupted = new AtomicBoolean();
    Trainer.Result result;
    try (ExitHook hook =
        new ExitHook(() -> stop(trainer, interrupted, folder == null ? null : saved, progress))) {
      try {
        result = trainer.train();
      } catch (PsException e) {
        if (folder != null && interrupted.get()) {
          folder.save(host.ps());
          progress.note(
              "saved the model so far; the same command with --save "
                  + folder.path()
                  + " resumes the job");
        }
        throw e;
      }
      if (folder != null) {
        folder.save(host.ps());
      }
    } finally {
      saved.countDown();
    }
    Model.Sparsity sparsity =
        job.optimizer().kind().equals("ftrl") ? result.model().sparsity() : null;
    return TrainReport.of(
        result, train, test, sparsity, job, folder == null ? null : folder.path());
  }

  private void stop(
      Trainer trainer,
      AtomicBoolean interrupted,
      @Nullable CountDownLatch saved,
      Progress progress) {
    interrupted.set(true);
    if (client.hasSeeds()) {
      progress.note("stopping; the same command resumes the job");
    } else {
      progress.note(
          saved == null
              ? "stopping; the work of this run is not kept"
              : "stopping, and saving the model");
    }
    trainer.stop(STOP_PATIENCE);
    try {
      if (saved != null) {
        // Every call that the training thread makes has a deadline, so this wait ends.
        saved.await();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
