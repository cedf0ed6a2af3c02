package io.psnode.client.internal;

import java.util.List;
import java.util.stream.Collectors;

/** Pieces of error messages. */
final class Words {
  private static final int MAX_LISTED = 16;

  private Words() {}

  /** "rank 3", or "ranks 3, 5, 8". */
  static String numbered(String noun, List<Integer> numbers) {
    String listed =
        numbers.stream().limit(MAX_LISTED).map(String::valueOf).collect(Collectors.joining(", "));
    int more = numbers.size() - MAX_LISTED;
    return noun
        + (numbers.size() == 1 ? " " : "s ")
        + listed
        + (more > 0 ? " and " + more + " more" : "");
  }
}
