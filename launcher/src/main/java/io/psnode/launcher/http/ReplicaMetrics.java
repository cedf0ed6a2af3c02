package io.psnode.launcher.http;

import static java.util.stream.Collectors.toMap;

import io.prometheus.metrics.model.registry.MultiCollector;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import io.prometheus.metrics.model.snapshots.Unit;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.serving.ReplicaNode;
import io.psnode.transport.Status;
import java.util.Map;
import java.util.function.Function;

/** What a replica holds. Its names differ from a server's, so that sums over servers stay right. */
record ReplicaMetrics(ReplicaNode replica, NodeSettings settings) implements MultiCollector {
  @Override
  public MetricSnapshots collect() {
    Status status = replica.status();
    Status.Replica own = status.replicas().get(0);
    Gauges gauges = new Gauges();
    gauges.add("psnode_replica_ready", "1 if /health/ready answers 200.", status.ready() ? 1 : 0);
    Long lag = own.lagMillis();
    if (lag != null) {
      gauges.add(
          "psnode_replica_lag_seconds",
          "The replica has every write that is older than this.",
          Unit.millisToSeconds(lag));
    }
    gauges.add("psnode_replica_memory_used_bytes", "Row memory in use.", (double) own.memoryUsed());
    gauges.add("psnode_replica_memory_budget_bytes", "Its --memory.", (double) own.memoryBudget());
    gauges.add(
        "psnode_sessions", "Open connections from clients.", replica.traffic().sessions.get());
    Map<Labels, Status.Table> tables =
        status.tables().stream()
            .collect(
                toMap(
                    table -> StateMetrics.labelsIn(table.namespace(), "table", table.name()),
                    Function.identity()));
    gauges.add(
        "psnode_replica_table_rows", "Rows that it serves.", tables, each -> (double) each.rows());
    gauges.add(
        "psnode_replica_table_bytes",
        "Memory of those rows.",
        tables,
        each -> (double) each.bytes());
    StateMetrics.addCredentials(gauges, settings);
    return gauges.build();
  }
}
