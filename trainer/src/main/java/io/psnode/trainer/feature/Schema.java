package io.psnode.trainer.feature;

import io.psnode.trainer.source.BadInput;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How a model reads files: the user's flags, resolved against the first training file. It is stored
 * with the model, as JSON, so that every later file is read the same way.
 *
 * @param ratings whether labels are numbers to predict, rather than two classes
 * @param columns null for LibSVM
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
   * @param numeric those of the features that are bucketed
   * @param width without a header, the cells in a row; else 0
   * @param filledWidth the same, less trailing columns that are empty at the top of the file
   */
  public record Columns(
      boolean header,
      String label,
      List<String> features,
      List<String> numeric,
      int width,
      int filledWidth) {

    /** Says what is learned from, since a forgotten --numeric or --ignore raises no error. */
    public String describe() {
      List<String> categories = features.stream().filter(name -> !numeric.contains(name)).toList();
      return "label: "
          + BadInput.quote(label)
          + "; categories: "
          + BadInput.list(categories)
          + "; numeric: "
          + BadInput.list(numeric);
    }
  }
}
