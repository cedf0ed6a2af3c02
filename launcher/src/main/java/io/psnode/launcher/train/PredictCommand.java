package io.psnode.launcher.train;

import com.google.gson.stream.JsonWriter;
import io.psnode.client.ConnectOptions.WireType;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.settings.ClientOptions;
import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.format.ReadHints;
import io.psnode.trainer.format.ReadMode;
import io.psnode.trainer.format.ReadPlan;
import io.psnode.trainer.model.Model;
import io.psnode.trainer.model.Scorer;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code ps-node predict}. Every row is checked before the first score is printed. */
@Command(
    name = "predict",
    description = "Print a probability or number for each row, read as in training.",
    sortOptions = false,
    abbreviateSynopsis = true,
    footer = {
      "",
      "Examples:",
      "  ps-node predict --load my-model --input today.csv > scores.txt",
      "  ps-node predict --seeds ps-1:7355 --model-name clicks --input today.csv --json"
    })
public final class PredictCommand implements Callable<Integer> {
  @Option(
      names = "--input",
      required = true,
      arity = "1..*",
      paramLabel = "FILE",
      description = "Files or folders to score. They need no label.")
  List<Path> input = new ArrayList<>();

  @Option(
      names = "--model-name",
      paramLabel = "model",
      description = "Tells apart the models of one cluster or folder.")
  String modelName = "model";

  @Option(
      names = "--load",
      paramLabel = "DIR",
      description = "Use the folder of train --save in place of a cluster.")
  @Nullable Path load;

  @Option(
      names = "--empty-rows",
      paramLabel = "score|skip",
      description = "Whether a row of only empty cells gets a score. Blank lines never do.")
  ReadHints.@Nullable EmptyRows emptyRows;

  @Mixin DialectFlags dialect;
  @Mixin ClientOptions client;

  @Override
  public Integer call() throws IOException {
    if (load != null && client.hasSeedsFlag()) {
      throw CommandFailure.usage("--load and --seeds each say where the model is; give only one");
    }
    try (ModelHost host =
        load == null
            ? ModelHost.cluster(client, WireType.FLOAT32)
            : ModelHost.saved(client, load)) {
      Model model = Model.open(host.ps(), modelName);
      ReadPlan plan =
          ReadPlan.forScoring(
              model.settings().schema(),
              model.settings().numbers(),
              ReadMode.UNLABELLED,
              dialect.hints(emptyRows));
      try (Dataset rows = Dataset.open(input, plan, client.output()::note)) {
        print(new Scorer(model), rows);
      }
    }
    return 0;
  }

  /** Streams the scores, which may not fit in memory. */
  private void print(Scorer scorer, Dataset rows) throws IOException {
    PrintWriter out = client.output().out();
    if (client.json()) {
      JsonWriter json = new JsonWriter(out);
      json.beginObject().name("rows").value(rows.summary().rows()).name("scores").beginArray();
      scorer.predict(rows, json::value);
      json.endArray().endObject().flush();
      out.println();
    } else {
      // Not println, which would flush every line.
      scorer.predict(rows, score -> out.print(score + "\n"));
    }
    if (out.checkError()) {
      throw CommandFailure.failed("cannot write the scores: the output is closed or full");
    }
  }
}
