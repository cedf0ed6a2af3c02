package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.StateMachine;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import io.psnode.shards.state.NodeInfo;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Gives each of some servers an order, and repeats it until all are done or one fails. */
final class OrderRound extends StateMachine<Map<NodeInfo, WorkReport>> {
  private static final long WATCH_MILLIS = 500;

  private final Map<NodeInfo, WorkOrder> orders;
  private final JobProgress progress;
  private final Map<NodeInfo, WorkReport> reports = new LinkedHashMap<>();
  private final Set<NodeInfo> busy;

  OrderRound(CheckpointHost host, Map<NodeInfo, WorkOrder> orders, JobProgress progress) {
    super(host);
    this.orders = orders;
    this.progress = progress;
    this.busy = new LinkedHashSet<>(orders.keySet());
  }

  @Override
  protected void begin() {
    review();
    orders.forEach(this::ask);
    after(WATCH_MILLIS, this::watch);
  }

  private void ask(NodeInfo server, WorkOrder order) {
    await(
        host.askWorker(server.id(), order),
        report -> hear(server, order, report),
        refusal -> fail(refusal.code().refusal(server.describe() + ": " + refusal.getMessage())));
  }

  private void hear(NodeInfo server, WorkOrder order, WorkReport report) {
    if (report.damage() != null) {
      throw Refusal.damage(server.describe() + ": " + report.damage());
    }
    WorkReport before = reports.put(server, report);
    if (before != null && before.run() != report.run()) {
      throw ErrorCode.RETRY.refusal(server.describe() + " was restarted");
    }
    progress.bytes =
        report.bytes() == 0
            ? progress.bytes
            : reports.values().stream().mapToLong(WorkReport::bytes).sum();
    if (report.result() == null) {
      ask(server, order);
    } else {
      busy.remove(server);
      review();
    }
  }

  private void review() {
    progress.awaited =
        busy.isEmpty()
            ? JobProgress.COORDINATOR
            : busy.stream().map(NodeInfo::describe).collect(Collectors.joining(", "));
    if (busy.isEmpty()) {
      finish(reports);
    }
  }

  /** A failover is over long before a call to the dead server would time out. */
  private void watch() {
    for (NodeInfo server : busy) {
      if (!host.healthy(server.id())) {
        throw ErrorCode.RETRY.refusal(server.describe() + " is unreachable");
      }
    }
    after(WATCH_MILLIS, this::watch);
  }
}
