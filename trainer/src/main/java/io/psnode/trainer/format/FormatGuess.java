package io.psnode.trainer.format;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.psnode.trainer.feature.Format;
import io.psnode.trainer.source.ForeignFormats;
import io.psnode.trainer.source.TextFile;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Tells a file's format from the user's flags, its name and its first lines. */
final class FormatGuess {
  private static final int HEAD_BYTES = 64 << 10;
  private static final int HEAD_LINES = 100;
  private static final int CHECKED_TOKENS = 8;
  private static final Pattern TABLE_NAME =
      Pattern.compile("(?is).*\\.[ct]sv(\\.(gz|bz2|xz|zstd?))?");
  private static final Pattern TABLE_SEPARATOR = Pattern.compile("[,;|\\t]|::");
  private static final Pattern PAIR = Pattern.compile("qid:.*|\\d++:[^:]++");
  private static final Pattern TRIPLE = Pattern.compile("qid:.*|\\d++:\\d++:[^:]++");
  private static final Pattern SPACES = Pattern.compile("\\s++");

  private FormatGuess() {}

  /** Never {@link Format#PARQUET}, since each file of a table shows whether it is that. */
  static Format of(ReadOptions options, TextFile first) {
    Format given = options.format == Format.PARQUET ? Format.CSV : options.format;
    if (given != null && given != Format.LIBSVM) {
      refuseForeign(first, given != Format.LIBFFM);
      return given;
    }
    if (given == null && first.parquet()) {
      return Format.CSV;
    }
    boolean tableName = TABLE_NAME.matcher(first.path().toString()).matches();
    refuseForeign(first, given == null && (tableName || options.hasColumnFlags()));
    List<String[]> lines = tokens(first).stream().filter(line -> line.length > 1).toList();
    Format pairs = mostAre(lines, TRIPLE) ? Format.LIBFFM : Format.LIBSVM;
    if (given != null) {
      return pairs;
    }
    if (pairs == Format.LIBFFM || mostAre(lines, PAIR)) {
      return tableName && options.hasColumnFlags() ? Format.CSV : pairs;
    }
    boolean separated = dataLines(first).limit(2).anyMatch(TABLE_SEPARATOR.asPredicate());
    return tableName || separated || options.hasColumnFlags() ? Format.CSV : Format.LIBSVM;
  }

  static void refuseForeign(TextFile file, boolean table) {
    if (!file.parquet()) {
      ForeignFormats.refuseText(file.path(), head(file), table);
    }
  }

  private static boolean mostAre(List<String[]> lines, Pattern feature) {
    long alike =
        lines.stream()
            .filter(line -> Stream.of(line).skip(1).allMatch(feature.asMatchPredicate()))
            .count();
    return alike > 0 && 2 * alike >= lines.size();
  }

  /** The first few words of each of the first lines. */
  static List<String[]> tokens(TextFile file) {
    return dataLines(file)
        .map(line -> SPACES.splitAsStream(line).limit(CHECKED_TOKENS).toArray(String[]::new))
        .toList();
  }

  private static Stream<String> dataLines(TextFile file) {
    return head(file)
        .lines()
        .map(line -> line.split("#", 2)[0].strip())
        .filter(line -> !line.isEmpty())
        .limit(HEAD_LINES);
  }

  private static String head(TextFile file) {
    int length = (int) Math.min(HEAD_BYTES, file.end() - file.start());
    return new String(file.read(file.start(), length), ISO_8859_1);
  }
}
