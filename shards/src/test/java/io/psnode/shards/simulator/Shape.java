package io.psnode.shards.simulator;

import java.util.List;

/**
 * What a run's cluster looks like at the start.
 *
 * @param hosts how many hosts the servers are spread over
 * @param suspectMillis how long a silent member takes to be called unreachable
 * @param removeMillis how long after that the split brain resolver removes it
 */
record Shape(
    int servers,
    int schedulers,
    int hosts,
    int shards,
    int copies,
    int suspectMillis,
    int removeMillis) {
  /** One server on each host, and the product's default timing. */
  static Shape of(int servers, int shards, int copies) {
    return new Shape(servers, 0, Integer.MAX_VALUE, shards, copies, 5_000, 7_000);
  }

  /** Brisk detection packs more failovers into a short run. */
  static Shape random(Timeline timeline) {
    int servers = timeline.anyOf(List.of(1, 2, 2, 3, 3, 3, 3, 4, 4, 5));
    return new Shape(
        servers,
        servers < 3 ? timeline.between(0, 2) : timeline.between(0, 4) / 4,
        timeline.anyOf(List.of(1, 2, 3, Integer.MAX_VALUE)),
        timeline.anyOf(List.of(1, 1, 2, 2, 3, 4)),
        timeline.anyOf(List.of(1, 2, 2, 2, 3, 3, 3)),
        timeline.anyOf(List.of(100, 300, 600, 1_500)),
        timeline.anyOf(List.of(400, 1_200, 2_500)));
  }
}
