package io.psnode.client.internal.call;

import java.util.List;
import java.util.stream.Collectors;

/** Pieces of error messages. */
public final class ErrorMessages {
  private static final int MAX_LISTED = 16;

  private ErrorMessages() {}

  /** "rank 3", or "ranks 3, 5, 8". */
  public static String numbered(String noun, List<Integer> numbers) {
    String listed =
        numbers.stream().limit(MAX_LISTED).map(String::valueOf).collect(Collectors.joining(", "));
    int more = numbers.size() - MAX_LISTED;
    return noun
        + (numbers.size() == 1 ? " " : "s ")
        + listed
        + (more > 0 ? " and " + more + " more" : "");
  }
}
