package io.psnode.trainer.format;

import io.psnode.trainer.feature.Format;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What the user said about the files. Columns are header names, numbers from 1, or ranges. */
public final class ReadOptions {
  /** Null to go by the first file. */
  public @Nullable Format format;

  /** Whether labels are numbers to predict, rather than two classes. */
  public boolean regression;

  /** Whether a table's only features are {@link #user} and {@link #item}. */
  public boolean userAndItem;

  public boolean header = true;
  public @Nullable String label;
  public @Nullable String weight;
  public @Nullable String user;
  public @Nullable String item;
  public List<String> positive = List.of();
  public List<String> negative = List.of();
  public List<String> numeric = List.of();
  public List<String> categorical = List.of();
  public List<String> ignore = List.of();

  /** Each is {@code COLUMNS} or {@code COLUMNS:SEPARATOR}. */
  public List<String> multi = List.of();

  public ReadHints hints = ReadHints.NONE;

  /** Two classes and no column flags. */
  public static ReadOptions of(Format format) {
    ReadOptions options = new ReadOptions();
    options.format = format;
    return options;
  }

  /** The columns that flags name, apart from {@link #multi}. */
  Stream<String> namedColumns() {
    return Stream.of(
            Stream.of(label, weight, user, item).filter(Objects::nonNull),
            numeric.stream(),
            categorical.stream(),
            ignore.stream())
        .flatMap(columns -> columns);
  }

  boolean hasColumnFlags() {
    return !header || !multi.isEmpty() || namedColumns().findAny().isPresent();
  }
}
