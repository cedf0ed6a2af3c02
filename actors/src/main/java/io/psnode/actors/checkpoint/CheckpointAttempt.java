package io.psnode.actors.checkpoint;

import io.psnode.actors.control.NodeContext;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;

/**
 * One attempt at a save or restore, as the {@link CheckpointLeader} runs it: sends each phase to
 * the {@link CheckpointWorker} of every primary, and polls them until they are done.
 */
final class CheckpointAttempt {
  private static final Duration CATCH_UP = Duration.ofSeconds(3);

  private final NodeContext node;
  private final CheckpointLeader.Job job;
  private final Map<NodeInfo, List<Integer>> shardsOf = new LinkedHashMap<>();

  CheckpointAttempt(NodeContext node, ClusterState state, CheckpointLeader.Job job) {
    this.node = node;
    this.job = job;
    for (int shard = 0; shard < state.placements().size(); shard++) {
      Copy primary = state.placements().get(shard).primary();
      NodeInfo server = primary == null ? null : state.node(primary.node());
      if (server == null) {
        throw ErrorCode.RETRY.refusal("shard " + shard + " has no primary");
      }
      if (!server.policy().checkpoints()) {
        throw ErrorCode.INVALID.refusal(
            server.describe() + " has no --checkpoint-dir; give every server the same one");
      }
      shardsOf.computeIfAbsent(server, none -> new ArrayList<>()).add(shard);
    }
  }

  /** Waits a moment for every shard to be serving, with the assignment's tables. */
  void prepare(CheckpointWorker.Assignment assignment) {
    Blocking.retrying(
        CATCH_UP, Duration.ofMillis(20), () -> run(CheckpointWorker.PREPARE, assignment));
  }

  /** Asks every server until all are done or one fails, and returns the steps that they report. */
  List<Map<Integer, Long>> run(String method, CheckpointWorker.Assignment assignment) {
    Map<NodeInfo, CheckpointWorker.Report> reports = new HashMap<>();
    List<NodeInfo> busy = List.copyOf(shardsOf.keySet());
    while (!busy.isEmpty()) {
      job.awaited = busy.stream().map(NodeInfo::describe).collect(Collectors.joining(", "));
      List<CompletableFuture<CheckpointWorker.Report>> answers =
          busy.stream().map(server -> ask(server, method, assignment)).toList();
      for (int i = 0; i < busy.size(); i++) {
        reports.put(busy.get(i), reportOf(busy.get(i), answers.get(i)));
      }
      job.bytes = reports.values().stream().mapToLong(CheckpointWorker.Report::bytes).sum();
      busy =
          busy.stream()
              .filter(server -> !Objects.requireNonNull(reports.get(server)).done())
              .toList();
    }
    return reports.values().stream().flatMap(report -> report.steps().stream()).toList();
  }

  private static CheckpointWorker.Report reportOf(
      NodeInfo server, CompletableFuture<CheckpointWorker.Report> answer) {
    CheckpointWorker.Report report;
    try {
      report = Blocking.result(answer, "an answer");
    } catch (Refusal refusal) {
      throw refusal.code().refusal(server.describe() + ": " + refusal.getMessage());
    }
    if (report.damage() != null) {
      throw Refusal.damage(server.describe() + ": " + report.damage());
    }
    return report;
  }

  /** Cancels the attempt. A worker that misses this gives up by itself once nobody polls it. */
  void cancel(CheckpointWorker.Assignment assignment) {
    CompletableFuture<?>[] answers =
        shardsOf.keySet().stream()
            .map(server -> ask(server, CheckpointWorker.CANCEL, assignment))
            .toArray(CompletableFuture<?>[]::new);
    Blocking.briefly(CompletableFuture.allOf(answers)).join();
  }

  private CompletableFuture<CheckpointWorker.Report> ask(
      NodeInfo server, String method, CheckpointWorker.Assignment assignment) {
    CheckpointWorker.Assignment share =
        assignment.forShards(shardsOf.getOrDefault(server, List.of()));
    return node.rpc()
        .call(server.id(), method, share, CheckpointWorker.Report.class, Blocking.CALL_TIMEOUT);
  }
}
