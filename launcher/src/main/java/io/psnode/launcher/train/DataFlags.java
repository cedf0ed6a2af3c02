package io.psnode.launcher.train;

import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.format.ReadMode;
import io.psnode.trainer.format.ReadOptions;
import io.psnode.trainer.model.ModelKind;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The flags of {@code train} that say where the data is and how to read it. */
final class DataFlags {
  @Option(
      names = "--train",
      required = true,
      arity = "1..*",
      paramLabel = "FILE",
      description = "Files or folders to learn from: text, which may be compressed, or Parquet.")
  List<Path> train = new ArrayList<>();

  @Option(
      names = "--test",
      arity = "1..*",
      paramLabel = "FILE",
      description = "Files or folders to judge the model on after each epoch.")
  List<Path> test = new ArrayList<>();

  @Option(
      names = "--format",
      paramLabel = "libsvm|libffm|csv|parquet|criteo",
      description = "Default: what the first file looks like. Only criteo must be named.")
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
      description = "Columns that hold amounts, such as age,3,5-9. Default: those with fractions.")
  List<String> numeric = new ArrayList<>();

  @Option(
      names = "--categorical",
      split = ",",
      paramLabel = "COL",
      description = "Columns that hold categories although they look like fractions.")
  List<String> categorical = new ArrayList<>();

  @Option(
      names = "--multi",
      paramLabel = "COL[:SEP]",
      description =
          "A column whose cells hold several values, parted by SEP or else |. Repeatable.")
  List<String> multi = new ArrayList<>();

  @Option(
      names = "--weight",
      paramLabel = "COL",
      description = "The column that says how much each row counts.")
  @Nullable String weight;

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

  @Mixin DialectFlags dialect;

  Dataset openTrain(ModelKind kind, boolean regression, Dataset.Listener listener) {
    ReadOptions options = new ReadOptions();
    options.format = format;
    options.regression = regression;
    options.userAndItem = kind == ModelKind.MF;
    options.header = !noHeader;
    options.label = label;
    options.weight = weight;
    options.user = user;
    options.item = item;
    options.positive = positive;
    options.negative = negative;
    options.numeric = numeric;
    options.categorical = categorical;
    options.ignore = ignore;
    options.multi = multi;
    options.hints = dialect.hints(null);
    return Dataset.open(
        train, options, skipBadRows ? ReadMode.SKIPPING_BAD_ROWS : ReadMode.LABELLED, listener);
  }

  @Nullable Dataset openTest(Dataset like, Dataset.Listener listener) {
    return test.isEmpty() ? null : like.openTest(test, listener);
  }
}
