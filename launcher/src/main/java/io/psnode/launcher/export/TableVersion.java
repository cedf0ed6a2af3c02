package io.psnode.launcher.export;

import java.util.List;
import java.util.stream.IntStream;

/**
 * A point in a table's history. Part of the stored format of exports.
 *
 * @param tableId changes whenever the table goes back in time, which starts another history
 * @param ticks how many changes each shard had made
 */
public record TableVersion(String clusterId, int tableId, List<Long> ticks) {
  boolean sharesHistoryWith(TableVersion other) {
    return clusterId.equals(other.clusterId)
        && tableId == other.tableId
        && ticks.size() == other.ticks.size();
  }

  /** Whether this has every write that {@code other} has. */
  boolean includes(TableVersion other) {
    return sharesHistoryWith(other)
        && IntStream.range(0, ticks.size()).allMatch(i -> ticks.get(i) >= other.ticks.get(i));
  }
}
