package io.psnode.actors.status;

import io.psnode.shards.load.KeySample;
import io.psnode.shards.load.KeySample.HotKey;
import io.psnode.shards.load.StepWaits;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * What the primaries on one node have lately been asked for.
 *
 * @param shardKeys by shard, the keys in its last window; absent for a primary that is too new
 * @param hotKeys of the same window, hottest first
 * @param steps the timing of sync groups, if this node serves the shard that keeps it
 */
public record NodeLoad(
    Map<Integer, Long> shardKeys, List<HotKey> hotKeys, List<StepWaits.Report> steps) {
  static final NodeLoad UNKNOWN = new NodeLoad(Map.of(), List.of(), List.of());

  /** Keeps a node's answer far below the largest control message, however many tables it has. */
  private static final int MAX_HOT_KEYS = 1_000;

  static NodeLoad of(Map<Integer, KeySample> samples, List<StepWaits.Report> steps) {
    Map<Integer, Long> shardKeys = new HashMap<>();
    samples.forEach((shard, sample) -> shardKeys.put(shard, sample.total()));
    Map<Integer, Integer> listed = new HashMap<>();
    List<HotKey> hotKeys =
        samples.values().stream()
            .flatMap(sample -> sample.hottest().stream())
            .sorted(HotKey.HOTTEST_FIRST)
            .filter(hot -> listed.merge(hot.table(), 1, Integer::sum) <= KeySample.HOTTEST)
            .limit(MAX_HOT_KEYS)
            .toList();
    return new NodeLoad(shardKeys, hotKeys, steps);
  }
}
