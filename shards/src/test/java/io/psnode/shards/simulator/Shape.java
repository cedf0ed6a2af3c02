package io.psnode.shards.simulator;

import java.util.List;

/**
 * What a run's cluster looks like at the start.
 *
 * @param hosts how many hosts the servers are spread over
 * @param suspectMillis how long a silent member takes to be called unreachable
 * @param removeMillis how long after that the split brain resolver removes it
 * @param durableShare the chance that a new node has a data folder
 * @param logBytes the length past which a log is cut
 * @param rebuildMillis how long a copy that is away is awaited
 */
record Shape(
    int servers,
    int schedulers,
    int hosts,
    int shards,
    int copies,
    int suspectMillis,
    int removeMillis,
    double durableShare,
    int fsyncMillis,
    int logBytes,
    int rebuildMillis) {
  /** One server on each host, and the product's default timing. */
  static Shape of(int servers, int shards, int copies) {
    return new Shape(
        servers, 0, Integer.MAX_VALUE, shards, copies, 5_000, 7_000, 1, 1_000, 1 << 20, 60_000);
  }

  Shape ephemeral() {
    return new Shape(
        servers, schedulers, hosts, shards, copies, suspectMillis, removeMillis, 0, 0, 0, 0);
  }

  Shape withFsyncMillis(int millis) {
    return new Shape(
        servers,
        schedulers,
        hosts,
        shards,
        copies,
        suspectMillis,
        removeMillis,
        durableShare,
        millis,
        logBytes,
        rebuildMillis);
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
        timeline.anyOf(List.of(400, 1_200, 2_500)),
        timeline.anyOf(List.of(0.0, 0.7, 1.0, 1.0, 1.0, 1.0)),
        timeline.anyOf(List.of(0, 400, 1_000, 3_000)),
        timeline.anyOf(List.of(8 << 10, 24 << 10, 1 << 20)),
        timeline.anyOf(List.of(500, 2_000, 6_000)));
  }
}
