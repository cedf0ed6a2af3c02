package io.psnode.actors.status;

import static java.util.stream.Collectors.groupingBy;

import io.psnode.api.internal.Keys;
import io.psnode.shards.load.KeySample;
import io.psnode.shards.load.KeySample.HotKey;
import io.psnode.shards.load.ShardLoad;
import io.psnode.shards.load.StepWaits;
import io.psnode.transport.Status;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Joins the nodes' loads into the cluster's. */
final class LoadReport {
  private final Map<Integer, Long> shardKeys = new HashMap<>();
  private final Map<Integer, List<HotKey>> hotKeysByTable;
  private final List<StepWaits.Report> steps;

  LoadReport(List<NodeLoad> nodes) {
    nodes.forEach(node -> shardKeys.putAll(node.shardKeys()));
    hotKeysByTable =
        nodes.stream().flatMap(node -> node.hotKeys().stream()).collect(groupingBy(HotKey::table));
    steps = nodes.stream().flatMap(node -> node.steps().stream()).toList();
  }

  List<StepWaits.Report> steps() {
    return steps;
  }

  @Nullable Double keysPerSecond(int shard) {
    Long keys = shardKeys.get(shard);
    return keys == null ? null : perSecond(keys);
  }

  List<Status.HotKey> hotKeys(int table, int shards) {
    return hotKeysByTable.getOrDefault(table, List.of()).stream()
        .sorted(HotKey.HOTTEST_FIRST)
        .limit(KeySample.HOTTEST)
        .map(
            hot ->
                new Status.HotKey(
                    Long.toString(hot.key()),
                    Keys.shardOf(hot.key(), shards),
                    perSecond(hot.uses())))
        .toList();
  }

  private static double perSecond(long inWindow) {
    return (double) inWindow / ShardLoad.WINDOW_SECONDS;
  }
}
