package io.psnode.shards.state;

import java.util.List;
import java.util.StringJoiner;

/** Spells ascending shard or rank numbers briefly, as in "0-3, 7". */
public final class Ranges {
  private Ranges() {}

  public static String of(List<Integer> ascending) {
    StringJoiner text = new StringJoiner(", ");
    int start = 0;
    for (int end = 1; end <= ascending.size(); end++) {
      if (end == ascending.size() || ascending.get(end) != ascending.get(end - 1) + 1) {
        text.add(ascending.get(start) + (end - start == 1 ? "" : "-" + ascending.get(end - 1)));
        start = end;
      }
    }
    return text.toString();
  }
}
