package io.psnode.trainer.number;

import io.psnode.trainer.feature.ParsedRows;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Adds the features that stand for a number to the open row. Thread-safe. */
public interface NumberEncoder {
  /** Adds the number in a table's cell, whose column has this start of a hash. */
  void addCell(long prefix, double number, ParsedRows rows);

  /** Adds the value of a LibSVM or libffm feature, which is not 0. */
  void addPair(long key, double value, ParsedRows rows);

  /** The columns that are numeric although the user did not say so. */
  List<String> inferredColumns();

  /** The encoder of a model, which has no stored encoding if it is of format version 1. */
  static NumberEncoder of(@Nullable NumberEncoding encoding) {
    return encoding == null ? new LogBuckets() : new FittedEncoder(encoding);
  }

  /** Leaves numbers as they are, for the pass that finds their encoding. */
  static NumberEncoder raw(List<String> inferredColumns) {
    return new NumberEncoder() {
      @Override
      public void addCell(long prefix, double number, ParsedRows rows) {
        rows.addRawNumber(prefix, number);
      }

      @Override
      public void addPair(long key, double value, ParsedRows rows) {
        rows.addRawNumber(key, value);
      }

      @Override
      public List<String> inferredColumns() {
        return inferredColumns;
      }
    };
  }
}
