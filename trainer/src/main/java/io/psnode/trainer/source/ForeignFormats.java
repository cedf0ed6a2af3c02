package io.psnode.trainer.source;

import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

/** Recognizes formats that users have and that are not read, so that the refusal names them. */
public final class ForeignFormats {
  static final int HEAD_BYTES = 512;

  private record Signature(Pattern start, String name) {
    Signature(String start, String name) {
      this(Pattern.compile(start, Pattern.DOTALL), name);
    }
  }

  private static final List<Signature> BINARY =
      List.of(
          new Signature("PK\\x03\\x04", "a spreadsheet (xlsx, ods) or a zip archive"),
          new Signature("\\xD0\\xCF\\x11\\xE0", "an Excel spreadsheet (xls)"),
          new Signature(".{257}ustar[\\x00 ]", "a tar archive"),
          new Signature("7z\\xBC\\xAF", "a 7z archive"),
          new Signature("\\x04\\x22\\x4D\\x18", "compressed with LZ4"),
          new Signature("ORC[\\x00-\\x08\\x0B-\\x1F\\n]", "an ORC file"),
          new Signature("Obj\\x01", "an Avro file"),
          new Signature("ARROW1\\x00", "an Arrow or Feather file"),
          new Signature("\\x93NUMPY", "a NumPy array"),
          new Signature("\\x89HDF", "an HDF5 file"),
          new Signature("\\x80[\\x02-\\x05]", "a Python pickle"),
          new Signature("SQLite format 3\\x00", "an SQLite database"),
          new Signature("(.\\x00){2}|(\\x00.){2}", "UTF-16 with no byte-order mark"));

  private static final List<Signature> TEXT =
      List.of(
          new Signature("\\s*+(\\[\\s*+)?\\{\\s*+\"[^\"\\n]*+\"\\s*+:", "JSON or JSON lines"),
          new Signature("\\s*+<(\\?xml|(?i:!doctype|html))", "XML or HTML"),
          new Signature("(?i)(\\s*+%[^\\n]*+)*+\\s*+@relation\\s", "in Weka's ARFF format"),
          new Signature("version https://git-lfs", "a Git LFS pointer to its data"));

  /** A label, perhaps a weight and a tag, then a bar, a namespace and features. */
  private static final Pattern VOWPAL_WABBIT =
      Pattern.compile("\\s*+([-+.\\d]++ ++){0,3}('?[\\w-]++ ?)?\\|[^\\s|]*+ ++[^\\s|]");

  private ForeignFormats() {}

  static void refuseBinary(Path file, String head) {
    refuse(file, head, BINARY);
  }

  /**
   * Refuses a file that begins with this text, if it is in a known format.
   *
   * @param barsPartCells whether the file is known as a table, in which a bar means nothing else
   */
  public static void refuseText(Path file, String head, boolean barsPartCells) {
    refuse(file, head, TEXT);
    if (!barsPartCells && VOWPAL_WABBIT.matcher(head).lookingAt()) {
      throw refusal(file, "in Vowpal Wabbit's format");
    }
  }

  private static void refuse(Path file, String head, List<Signature> signatures) {
    for (Signature signature : signatures) {
      if (signature.start().matcher(head).lookingAt()) {
        throw refusal(file, signature.name());
      }
    }
  }

  private static RuntimeException refusal(Path file, String name) {
    return BadInput.of(
        "%s is %s, which is not read; give the rows as UTF-8 CSV, Parquet, LibSVM or libffm"
            .formatted(file, name));
  }
}
