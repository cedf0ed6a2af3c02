package io.psnode.trainer.format;

import io.psnode.trainer.feature.CellFeatures;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.feature.Labels;
import io.psnode.trainer.feature.NumberStyle;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.BadRowException;
import io.psnode.trainer.source.Quoting;
import io.psnode.trainer.source.Text;
import io.psnode.trainer.source.TextFile;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Resolves the user's flags against the first training file. */
final class SchemaResolver {
  private static final int CRITEO_WIDTH = 40;
  private static final String USUAL_SEPARATOR = "|";

  /** The share of cells like {@code inf} or {@code #DIV/0!} that a column of numbers may have. */
  private static final double STRAY_WORDS = 0.1;

  private static final Pattern RANGE = Pattern.compile("(\\d{1,9})(?:-(\\d{1,9}))?");

  private final ReadOptions options;
  private final TextFile file;

  /** The file's columns, once it is known to be a table. */
  private List<String> names = List.of();

  private @Nullable TableSample top;
  private int firstDataRow;

  SchemaResolver(ReadOptions options, List<TextFile> files) {
    this.options = options;
    this.file =
        files.stream().filter(each -> each.end() > each.start()).findFirst().orElse(files.get(0));
  }

  Schema schema() {
    Format format = FormatGuess.of(options, file);
    List<String> positive = Labels.canonical(options.positive);
    List<String> negative = Labels.canonical(options.negative);
    if (options.regression && !(positive.isEmpty() && negative.isEmpty())) {
      throw BadInput.of(
          "this model predicts a number, so it takes no --positive or --negative; for two classes, give --task classification");
    }
    if (positive.stream().anyMatch(negative::contains)) {
      throw BadInput.of("--positive and --negative name the same label");
    }
    if (!options.userAndItem && (options.user != null || options.item != null)) {
      throw BadInput.of("--user and --item need --model mf; other models use every column");
    }
    Schema.Columns columns =
        switch (format) {
          case LIBSVM, LIBFFM -> {
            if (options.hasColumnFlags()) {
              throw BadInput.of(
                  file.path()
                      + " is read as LibSVM or libffm, which have no columns; for a table, add --format csv");
            }
            yield null;
          }
          case CRITEO -> criteo();
          case CSV, PARQUET -> table();
        };
    return new Schema(format, options.regression, positive, negative, columns);
  }

  private Schema.Columns criteo() {
    if (options.label != null || !options.numeric.isEmpty() || options.userAndItem) {
      throw BadInput.of(
          "--format criteo fixes the label and the numeric columns; to choose them, or for"
              + " --model mf, use --format csv --no-header");
    }
    names = numbers(CRITEO_WIDTH);
    return columns("1", List.of("2-14"), CRITEO_WIDTH, CRITEO_WIDTH);
  }

  private Schema.Columns table() {
    String usual = options.userAndItem ? "rating" : "label";
    if (!options.header && options.userAndItem) {
      usual = "3";
    }
    String label = Objects.requireNonNullElse(options.label, usual);
    List<String> named =
        Stream.concat(Stream.of(label), options.namedColumns())
            .filter(name -> !RANGE.matcher(name).matches())
            .map(Text::fold)
            .toList();
    TableSample sample =
        TableSample.read(
            file,
            options.hints,
            each -> options.header && each.width() > 1 && each.hasHeader(named));
    if (sample.width() == 0) {
      throw BadInput.of(
          file.path()
              + (sample.chunk().text().contains("\"")
                  ? " begins with a broken quote; " + Quoting.REMEDY
                  : " has no rows"));
    }
    top = sample;
    if (options.header) {
      firstDataRow = sample.header(named) + 1;
      names = sample.names(firstDataRow - 1);
      return columns(label, options.numeric, 0, 0);
    }
    firstDataRow = file.parquet() ? 1 : sample.firstRow();
    int width = file.parquet() ? sample.filledWidth() : sample.width();
    names = numbers(width);
    return columns(label, options.numeric, width, sample.filledWidth());
  }

  /** A width of 0 means that the columns are found by a header. */
  private Schema.Columns columns(
      String labelFlag, List<String> numericFlags, int width, int filledWidth) {
    String label = one("--label", labelFlag);
    String weight = options.weight == null ? null : one("--weight", options.weight);
    if (label.equals(weight)) {
      throw BadInput.of("--label and --weight must be two different columns");
    }
    Set<String> features = new TreeSet<>(options.userAndItem ? userAndItem(label) : names);
    features.removeIf(name -> name.isEmpty() || name.equals(label) || name.equals(weight));
    all("--ignore", options.ignore).forEach(features::remove);
    if (features.isEmpty()) {
      throw BadInput.of("no column is left to learn from; " + listed(file.path(), names));
    }
    Set<String> numeric = new TreeSet<>(all("--numeric", numericFlags));
    all("--categorical", options.categorical).forEach(numeric::remove);
    numeric.retainAll(features);
    Map<String, String> multi = multi();
    multi.keySet().retainAll(features);
    return new Schema.Columns(
        width == 0,
        label,
        List.copyOf(features),
        List.copyOf(numeric),
        width,
        filledWidth,
        weight,
        multi.isEmpty() ? null : multi);
  }

  private List<String> userAndItem(String label) {
    if (options.header && (options.user == null || options.item == null)) {
      throw BadInput.of("--model mf needs --user and --item; " + listed(file.path(), names));
    }
    String user = one("--user", Objects.requireNonNullElse(options.user, "1"));
    String item = one("--item", Objects.requireNonNullElse(options.item, "2"));
    if (user.equals(item) || user.equals(label) || item.equals(label)) {
      throw BadInput.of("--label, --user and --item must be three different columns");
    }
    return List.of(user, item);
  }

  private Map<String, String> multi() {
    Map<String, String> multi = new TreeMap<>();
    for (int cell = 0; top != null && cell < names.size(); cell++) {
      if (ColumnMatcher.rawSeparator(top, cell, null) != null) {
        // So that a model of Parquet's lists can score text too.
        multi.put(names.get(cell), USUAL_SEPARATOR);
      }
    }
    for (String flag : options.multi) {
      String[] parts = names.contains(Text.fold(flag)) ? new String[] {flag} : flag.split(":", 2);
      String separator = parts.length == 1 ? USUAL_SEPARATOR : parts[1];
      if (separator.isEmpty()) {
        throw BadInput.of(
            "--multi " + BadInput.quote(flag) + " lacks the separator after its colon");
      }
      all("--multi", List.of(parts[0].split(",", -1))).forEach(name -> multi.put(name, separator));
    }
    return multi;
  }

  /**
   * The columns whose first cells are numbers, some with a fraction. As categories they would teach
   * nothing, since few rows share a value. A user who gives --numeric has listed them all.
   */
  List<String> inferredColumns(Schema schema) {
    Schema.Columns columns = schema.columns();
    if (top == null || columns == null || options.userAndItem || !options.numeric.isEmpty()) {
      return List.of();
    }
    TableSample sample = top.longer();
    Set<String> candidates = new HashSet<>(columns.features());
    all("--categorical", options.categorical).forEach(candidates::remove);
    return IntStream.range(0, names.size())
        .filter(cell -> candidates.contains(names.get(cell)))
        .filter(cell -> holdsFractions(sample, cell, columns.separatorOf(names.get(cell))))
        .mapToObj(names::get)
        .sorted()
        .toList();
  }

  private boolean holdsFractions(TableSample sample, int cell, @Nullable String multi) {
    String separator = ColumnMatcher.rawSeparator(sample, cell, multi);
    Stream<String> values = sample.column(cell, firstDataRow);
    if (separator != null) {
      values = values.flatMap(Pattern.compile(separator, Pattern.LITERAL)::splitAsStream);
    }
    // Between tabs, 1,2 is as likely a list of ids.
    boolean commas =
        sample.dialect().separator().equals(";")
            || options.hints.decimal() == NumberStyle.Mark.COMMA;
    NumberStyle style =
        new NumberStyle(commas ? NumberStyle.Mark.COMMA : NumberStyle.Mark.POINT, commas, commas);
    List<String> cells = values.map(String::trim).toList();
    int numbers = 0;
    int words = 0;
    boolean fractions = false;
    for (int at = 0; at < cells.size() && words <= cells.size() * STRAY_WORDS; at++) {
      String text = cells.get(at);
      double number;
      try {
        number = style.read(text.toCharArray(), 0, text.length());
      } catch (BadRowException twoMeaningsOrNotUtf8) {
        // Reading the row will say so, if it matters.
        number = Text.number(text);
      }
      numbers += Double.isNaN(number) ? 0 : 1;
      words += Double.isNaN(number) && !CellFeatures.isMissing(text) ? 1 : 0;
      fractions |= Math.abs(number % 1) > 0;
    }
    return fractions && words <= (numbers + words) * STRAY_WORDS;
  }

  private String one(String flag, String column) {
    List<String> found = all(flag, List.of(column));
    if (found.size() != 1 || found.get(0).isEmpty()) {
      throw BadInput.of(flag + " takes one column that has a name; " + listed(file.path(), names));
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
            flag
                + ": there is no column "
                + BadInput.quote(column)
                + "; "
                + listed(file.path(), names));
      }
      found.addAll(names.subList(first - 1, last));
    }
    return found;
  }

  static String listed(Path file, List<String> names) {
    if (names.equals(numbers(names.size()))) {
      return file + " has columns 1 to " + names.size();
    }
    boolean data = !names.isEmpty() && !Double.isNaN(Text.number(names.get(0)));
    return "the columns of "
        + file
        + " are "
        + BadInput.list(names)
        + (data
            ? "; if that line is data, add --no-header, or --format criteo for click logs"
            : "");
  }

  static List<String> numbers(int count) {
    return IntStream.rangeClosed(1, count).mapToObj(Integer::toString).toList();
  }
}
