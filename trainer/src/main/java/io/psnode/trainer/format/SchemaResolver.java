package io.psnode.trainer.format;

import io.psnode.trainer.feature.Format;
import io.psnode.trainer.feature.Labels;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.Text;
import io.psnode.trainer.source.TextFile;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Resolves the user's flags against the first training file. */
public final class SchemaResolver {
  private static final int CRITEO_WIDTH = 40;
  private static final Pattern RANGE = Pattern.compile("(\\d{1,9})(?:-(\\d{1,9}))?");

  private final ReadOptions options;
  private final Path file;
  private final List<String> names;

  private SchemaResolver(ReadOptions options, Path file, List<String> names) {
    this.options = options;
    this.file = file;
    this.names = names;
  }

  public static Schema resolve(ReadOptions options, List<TextFile> files) {
    TextFile first =
        files.stream().filter(file -> file.end() > file.start()).findFirst().orElse(files.get(0));
    Format format = options.format() == null ? Format.ofExtension(first.path()) : options.format();
    List<String> positive = Labels.canonical(options.positive());
    List<String> negative = Labels.canonical(options.negative());
    if (options.ratings() && !(positive.isEmpty() && negative.isEmpty())) {
      throw BadInput.of("--model mf predicts a number, so it takes no --positive or --negative");
    }
    if (positive.stream().anyMatch(negative::contains)) {
      throw BadInput.of("--positive and --negative name the same label");
    }
    if (!options.ratings() && (options.user() != null || options.item() != null)) {
      throw BadInput.of("--user and --item need --model mf; other models use every column");
    }
    Schema.Columns columns =
        switch (format) {
          case LIBSVM -> {
            if (!options.header() || mentioned(options).findAny().isPresent()) {
              throw BadInput.of(
                  first.path() + " is read as LibSVM, which has no columns; add --format csv");
            }
            yield null;
          }
          case CRITEO -> criteo(options, first.path());
          case CSV -> table(options, first);
        };
    return new Schema(format, options.ratings(), positive, negative, columns);
  }

  private static Stream<String> mentioned(ReadOptions options) {
    return Stream.of(
            Stream.of(options.label(), options.user(), options.item()).filter(Objects::nonNull),
            options.numeric().stream(),
            options.ignore().stream())
        .flatMap(columns -> columns);
  }

  private static Schema.Columns criteo(ReadOptions options, Path file) {
    if (options.label() != null || !options.numeric().isEmpty() || options.ratings()) {
      throw BadInput.of(
          "--format criteo fixes the label and the numeric columns; to choose them, or for"
              + " --model mf, use --format csv --no-header");
    }
    SchemaResolver schemas = new SchemaResolver(options, file, numbers(CRITEO_WIDTH));
    return schemas.columns(false, "1", List.of("2-14"), CRITEO_WIDTH, CRITEO_WIDTH);
  }

  private static Schema.Columns table(ReadOptions options, TextFile file) {
    TableSample top = TableSample.read(file);
    if (top.width() == 0) {
      throw BadInput.of(file.path() + " has no rows");
    }
    String label = options.label();
    if (label == null) {
      label = options.ratings() ? "rating" : "label";
    }
    if (!options.header()) {
      return new SchemaResolver(options, file.path(), numbers(top.width()))
          .columns(false, label, options.numeric(), top.width(), top.filledWidth());
    }
    List<String> named =
        mentioned(options).filter(name -> !RANGE.matcher(name).matches()).map(Text::fold).toList();
    return new SchemaResolver(options, file.path(), top.names(top.header(named)))
        .columns(true, label, options.numeric(), 0, 0);
  }

  private Schema.Columns columns(
      boolean header, String labelFlag, List<String> numericFlags, int width, int filledWidth) {
    String label = one("--label", labelFlag);
    Set<String> features = new TreeSet<>();
    if (options.ratings()) {
      if (options.user() == null || options.item() == null) {
        throw BadInput.of("--model mf needs --user and --item; " + listed(file, names));
      }
      features.addAll(List.of(one("--user", options.user()), one("--item", options.item())));
      if (features.size() < 2 || features.contains(label)) {
        throw BadInput.of("--label, --user and --item must be three different columns");
      }
    } else {
      features.addAll(names);
      features.remove(label);
    }
    features.remove("");
    all("--ignore", options.ignore()).forEach(features::remove);
    if (features.isEmpty()) {
      throw BadInput.of("no column is left to learn from; " + listed(file, names));
    }
    Set<String> numeric = new TreeSet<>(all("--numeric", numericFlags));
    numeric.retainAll(features);
    return new Schema.Columns(
        header, label, List.copyOf(features), List.copyOf(numeric), width, filledWidth);
  }

  private String one(String flag, String column) {
    List<String> found = all(flag, List.of(column));
    if (found.size() != 1 || found.get(0).isEmpty()) {
      throw BadInput.of(flag + " takes one column that has a name; " + listed(file, names));
    }
    return found.get(0);
  }

  private List<String> all(String flag, List<String> columns) {
    List<String> found = new ArrayList<>();
    for (String column : columns) {
      String name = Text.fold(column);
      if (names.contains(name)) {
        found.add(name);
        continue;
      }
      Matcher range = RANGE.matcher(name);
      int first = range.matches() ? Integer.parseInt(range.group(1)) : 0;
      int last = first > 0 && range.group(2) != null ? Integer.parseInt(range.group(2)) : first;
      if (first < 1 || last < first || last > names.size()) {
        throw BadInput.of(
            flag + ": there is no column " + BadInput.quote(column) + "; " + listed(file, names));
      }
      found.addAll(names.subList(first - 1, last));
    }
    return found;
  }

  public static String listed(Path file, List<String> names) {
    if (names.equals(numbers(names.size()))) {
      return file + " has columns 1 to " + names.size();
    }
    return "the columns of " + file + " are " + BadInput.list(names);
  }

  public static List<String> numbers(int count) {
    return IntStream.rangeClosed(1, count).mapToObj(Integer::toString).toList();
  }
}
