package io.psnode.shards.checkpoint.leader;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiFunction;

/** Judges the steps of sync groups that shards report, each shard's by group id. */
final class CutSteps {
  private CutSteps() {}

  static Map<Integer, Long> merge(
      List<Map<Integer, Long>> ofShards, BiFunction<Long, Long, Long> pick) {
    Map<Integer, Long> merged = new TreeMap<>();
    ofShards.forEach(steps -> steps.forEach((group, step) -> merged.merge(group, step, pick)));
    return merged;
  }

  /** A stop lapses after a while, and does not hold a group that was formed after it. */
  static boolean ranAhead(List<Map<Integer, Long>> reached, Map<Integer, Long> agreed) {
    for (Map.Entry<Integer, Long> group : merge(reached, Math::max).entrySet()) {
      boolean level =
          reached.stream().allMatch(steps -> group.getValue().equals(steps.get(group.getKey())));
      if (!level && group.getValue() > agreed.getOrDefault(group.getKey(), Long.MIN_VALUE)) {
        return true;
      }
    }
    return false;
  }
}
