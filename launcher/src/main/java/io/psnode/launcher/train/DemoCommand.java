package io.psnode.launcher.train;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Limits;
import io.psnode.client.ConnectOptions;
import io.psnode.client.ConnectOptions.WireType;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.settings.ClientOptions;
import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.format.ReadMode;
import io.psnode.trainer.format.ReadOptions;
import io.psnode.trainer.model.ModelKind;
import io.psnode.trainer.run.Job;
import io.psnode.trainer.run.Progress;
import io.psnode.trainer.run.RateSchedule;
import io.psnode.trainer.run.Trainer;
import io.psnode.trainer.synthetic.ClickLog;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code ps-node demo}: one sync job, undisturbed and then with its servers killed. */
@Command(
    name = "demo",
    description = "Train on three servers, kill them all, and show that the model is the same.",
    footer = {
      "",
      "It starts and stops its own servers, so --seeds has no effect.",
      "",
      "Example:",
      "  ps-node demo"
    })
public final class DemoCommand implements Callable<Integer> {
  private static final double RATE = 0.05;
  private static final Job JOB =
      new Job(
          "clicks",
          ModelKind.LR,
          0,
          TableSpec.Dtype.FLOAT32,
          2,
          256,
          Optimizer.adagrad(RATE),
          RateSchedule.constant(RATE),
          0,
          0,
          Job.Parallelism.of(GroupSpec.Mode.SYNC, 2),
          null);

  private record Report(
      @Nullable Double auc,
      @Nullable Double logloss,
      long trainRows,
      long testRows,
      String killed,
      double pauseSeconds,
      double restartPauseSeconds,
      String digest,
      String undisturbedDigest,
      boolean identical) {}

  @Option(names = "--rows", paramLabel = "100000", description = "How many clicks to generate.")
  int rows = 100_000;

  @Mixin ClientOptions client;

  @Override
  public Integer call() throws IOException {
    Limits.checkRange("--rows", rows, 1_000, 1_000_000);
    Report report;
    try (Progress progress = Progress.on(client.output().err());
        DemoCluster cluster = new DemoCluster()) {
      progress.note(
          String.format(Locale.ROOT, "Starting 3 servers and making up %,d clicks.", rows));
      try (Dataset train = clicks(rows, 1);
          Dataset test = clicks(rows / 5, 2)) {
        cluster.grow();
        String undisturbed = trainUndisturbed(train, progress);
        report = trainAndKill(cluster, train, test, undisturbed, progress);
      }
    }
    client.output().result(report, text(report));
    return report.identical() ? 0 : CommandFailure.FAILED;
  }

  private static Dataset clicks(int count, long seed) throws IOException {
    Path file = Files.createTempFile("ps-node-demo-", ".tsv");
    file.toFile().deleteOnExit();
    try (Writer out = Files.newBufferedWriter(file, StandardOpenOption.WRITE)) {
      ClickLog.write(out, count, seed);
    }
    return Dataset.open(
        List.of(file), ReadOptions.of(Format.CRITEO), ReadMode.LABELLED, note -> {});
  }

  private String trainUndisturbed(Dataset train, Progress progress) {
    progress.note("First, for comparison: two workers train on one undisturbed server.");
    try (ModelHost host = ModelHost.embedded(client, WireType.FLOAT32, null)) {
      new Trainer(host.ps(), JOB, train, null, progress).train();
      progress.close();
      return digest(host.ps());
    }
  }

  private Report trainAndKill(
      DemoCluster cluster, Dataset train, Dataset test, String undisturbed, Progress progress) {
    progress.note("Now the same job on the three servers.");
    ConnectOptions options = client.ownServerOptions().timeout(client.timeout(DemoKiller.PATIENCE));
    try (PsClient ps = PsClient.connect(cluster.seeds(), options)) {
      DemoKiller killer = new DemoKiller(cluster, () -> status(ps, false), progress);
      Trainer.Result result = new Trainer(ps, JOB, train, test, killer).train();
      String digest = digest(ps);
      return new Report(
          result.evaluation().auc(),
          result.evaluation().logloss(),
          train.summary().rows(),
          test.summary().rows(),
          killer.victim(),
          killer.failoverPauseSeconds(),
          killer.restartPauseSeconds(),
          digest,
          undisturbed,
          digest.equals(undisturbed));
    }
  }

  private static String digest(PsClient ps) {
    return Objects.requireNonNull(status(ps, true).digest());
  }

  private static Status status(PsClient ps, boolean digest) {
    return Client.of(ps).call(Calls.STATUS, new Calls.StatusRequest(digest), Status.class);
  }

  private static String text(Report report) {
    return String.format(
        Locale.ROOT,
        """
        test AUC                %.4f
        pause, all restarted    %.1f s
        pause, one killed       %.1f s
        digest, servers killed  %s
        digest, undisturbed     %s
        %s
        """,
        report.auc(),
        report.restartPauseSeconds(),
        report.pauseSeconds(),
        report.digest(),
        report.undisturbedDigest(),
        report.identical()
            ? "The models are the same, bit for bit: no update was lost or applied twice."
            : "The models differ. This is a bug in ps-node; please report it.");
  }
}
