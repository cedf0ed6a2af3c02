package io.psnode.launcher.train;

import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.format.ReadMode;
import io.psnode.trainer.format.ReadOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags of {@code train} that say where the data is and how to read it. */
final class DataFlags {
  @Option(
      names = "--train",
      required = true,
      arity = "1..*",
      paramLabel = "FILE",
      description = "Files or folders to learn from; gzip is fine.")
  List<Path> train = new ArrayList<>();

  @Option(
      names = "--test",
      arity = "1..*",
      paramLabel = "FILE",
      description = "Files or folders to judge the model on after each epoch.")
  List<Path> test = new ArrayList<>();

  @Option(
      names = "--format",
      paramLabel = "libsvm|csv|criteo",
      description = "Default: csv for .csv and .tsv files, else libsvm.")
  @Nullable Format format;

  @Option(
      names = "--label",
      paramLabel = "COL",
      description = "The column to predict, by name or by number from 1.")
  @Nullable String label;

  @Option(
      names = "--positive",
      paramLabel = "VALUE",
      description = "A label of the positive class. Repeatable.")
  List<String> positive = new ArrayList<>();

  @Option(
      names = "--negative",
      paramLabel = "VALUE",
      description = "A label of the negative class. Repeatable.")
  List<String> negative = new ArrayList<>();

  @Option(
      names = "--numeric",
      split = ",",
      paramLabel = "COL",
      description = "Columns that hold amounts, such as age,3,5-9. Others are categories.")
  List<String> numeric = new ArrayList<>();

  @Option(
      names = "--ignore",
      split = ",",
      paramLabel = "COL",
      description = "Columns to leave out.")
  List<String> ignore = new ArrayList<>();

  @Option(names = "--user", paramLabel = "COL", description = "For mf: who rated.")
  @Nullable String user;

  @Option(names = "--item", paramLabel = "COL", description = "For mf: what was rated.")
  @Nullable String item;

  @Option(names = "--no-header", description = "The first row of a table is data.")
  boolean noHeader;

  @Option(names = "--skip-bad-rows", description = "Count bad rows and go on without them.")
  boolean skipBadRows;

  Dataset openTrain(boolean ratings, Dataset.Listener listener) {
    ReadOptions options =
        new ReadOptions(
            format, ratings, !noHeader, label, positive, negative, numeric, ignore, user, item);
    return Dataset.open(train, options, mode(), listener);
  }

  @Nullable Dataset openTest(Dataset like, Dataset.Listener listener) {
    return test.isEmpty() ? null : Dataset.open(test, like.schema(), mode(), listener);
  }

  private ReadMode mode() {
    return skipBadRows ? ReadMode.SKIPPING_BAD_ROWS : ReadMode.LABELLED;
  }
}
