package io.psnode.trainer.feature;

import io.psnode.trainer.source.BadInput;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * How a model reads files: the user's flags, resolved against the first training file. It is stored
 * with the model, as JSON, so that every later file is read the same way.
 *
 * @param ratings whether labels are numbers to predict, rather than two classes
 * @param columns null for LibSVM and libffm
 */
public record Schema(
    Format format,
    boolean ratings,
    List<String> positive,
    List<String> negative,
    @Nullable Columns columns) {

  /**
   * The columns of a table, by folded name; without a header, the name is the number from 1.
   *
   * @param features sorted, so that the order of a file's columns changes no sum
   * @param numeric those of the features that the user called numeric
   * @param width without a header, the cells in a row; else 0
   * @param filledWidth the same, less trailing columns that are empty at the top of the file
   * @param weight the column of row weights, if any
   * @param multi the features of several values, each with its separator; null for none
   */
  public record Columns(
      boolean header,
      String label,
      List<String> features,
      List<String> numeric,
      int width,
      int filledWidth,
      @Nullable String weight,
      @Nullable Map<String, String> multi) {

    public @Nullable String separatorOf(String column) {
      return multi == null ? null : multi.get(column);
    }

    /** Says what is learned from, since a forgotten --numeric or --ignore raises no error. */
    public String describe(List<String> inferredNumeric) {
      Map<Boolean, List<String>> byNumeric =
          features.stream()
              .collect(
                  Collectors.partitioningBy(
                      name -> numeric.contains(name) || inferredNumeric.contains(name)));
      return "label: %s; categories: %s; numeric: %s%s"
          .formatted(
              BadInput.quote(label),
              BadInput.list(byNumeric.getOrDefault(false, List.of())),
              BadInput.list(byNumeric.getOrDefault(true, List.of())),
              weight == null ? "" : "; weight: " + BadInput.quote(weight));
    }
  }
}
