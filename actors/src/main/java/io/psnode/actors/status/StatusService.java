package io.psnode.actors.status;

import static io.psnode.actors.rpc.RpcRouter.Access.ANY_CLIENT;
import static io.psnode.actors.rpc.RpcRouter.Access.NODES_ONLY;
import static io.psnode.actors.rpc.RpcRouter.Place.ANY_NODE;
import static java.util.concurrent.CompletableFuture.completedFuture;

import io.psnode.actors.checkpoint.CheckpointService;
import io.psnode.actors.control.NodeContext;
import io.psnode.actors.rpc.RpcRouter;
import io.psnode.actors.session.ClusterView;
import io.psnode.actors.session.Traffic;
import io.psnode.shards.groups.GroupProgress;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.transport.Calls;
import io.psnode.transport.ServingCalls;
import io.psnode.transport.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Gathers a status from every node. Any node can, so it works while there is no coordinator. */
public final class StatusService {
  private static final String STATS = "node.stats";
  private static final String REPLICAS = "replica.list";
  private static final String TRAINERS = "group.report";
  private static final Duration TIMEOUT = Duration.ofSeconds(3);
  private static final Duration DIGEST_TIMEOUT = Duration.ofMinutes(5);

  private record Trainers(List<GroupProgress> groups) {}

  private final NodeContext node;
  private final ClusterView view;
  private final Traffic traffic;
  private final CheckpointService checkpoints;
  private final ReplicaRoster replicas = new ReplicaRoster();

  public StatusService(
      NodeContext node, ClusterView view, Traffic traffic, CheckpointService checkpoints) {
    this.checkpoints = checkpoints;
    this.node = node;
    this.view = view;
    this.traffic = traffic;
    RpcRouter rpc = node.rpc();
    rpc.serve(
        ServingCalls.REPORT,
        ANY_CLIENT,
        ANY_NODE,
        ServingCalls.Report.class,
        report -> {
          replicas.hear(report, System.nanoTime());
          return completedFuture(new Calls.None());
        });
    rpc.serve(
        REPLICAS,
        NODES_ONLY,
        ANY_NODE,
        Calls.None.class,
        none -> completedFuture(replicas.heard(System.nanoTime())));
    rpc.serveInNamespace(
        Calls.STATUS,
        ANY_CLIENT,
        ANY_NODE,
        Calls.StatusRequest.class,
        (namespace, request) -> status(namespace, request.digest()));
    rpc.serve(
        STATS, NODES_ONLY, ANY_NODE, Calls.StatusRequest.class, request -> stats(request.digest()));
    rpc.serve(
        TRAINERS,
        NODES_ONLY,
        ANY_NODE,
        Calls.None.class,
        none ->
            node.onCoordinator(scope -> completedFuture(new Trainers(scope.groups().report()))));
  }

  /** Without a {@code namespace}, it shows the tables and groups of all. */
  public CompletableFuture<Status> status(@Nullable String namespace, boolean digest) {
    ClusterState committed = node.state();
    // After a restart, the data folder alone knows for whom the node waits.
    ClusterState state = committed.nodes().isEmpty() ? node.heldState() : committed;
    Map<Long, CompletableFuture<NodeStats>> asked = new HashMap<>();
    for (NodeInfo member : state.nodes()) {
      asked.put(
          member.id(),
          member.id() == node.nodeId()
              ? ownStats(digest)
              : ask(
                  member.id(),
                  STATS,
                  new Calls.StatusRequest(digest),
                  NodeStats.class,
                  digest ? DIGEST_TIMEOUT : TIMEOUT,
                  NodeStats.UNKNOWN));
    }
    CompletableFuture<Trainers> trainers =
        ask(
            node.coordinator(),
            TRAINERS,
            new Calls.None(),
            Trainers.class,
            TIMEOUT,
            new Trainers(List.of()));
    List<CompletableFuture<?>> all = new ArrayList<>(asked.values());
    all.add(trainers);
    List<CompletableFuture<ReplicaRoster.Heard>> reports = askForReplicas(state);
    all.addAll(reports);
    return CompletableFuture.allOf(all.toArray(CompletableFuture<?>[]::new))
        .thenApplyAsync(
            done -> {
              Map<Long, NodeStats> stats = new HashMap<>();
              asked.forEach((id, answer) -> stats.put(id, answer.join()));
              return new StatusReport(
                      state, members(), stats, node.observations().snapshot(), namespace)
                  .build(
                      node,
                      view.waitingFor(committed),
                      trainers.join().groups(),
                      ReplicaRoster.merge(reports.stream().map(CompletableFuture::join).toList()),
                      digest);
            },
            node.executor());
  }

  /** A replica reports to whichever node it reaches. */
  private List<CompletableFuture<ReplicaRoster.Heard>> askForReplicas(ClusterState state) {
    ReplicaRoster.Heard none = new ReplicaRoster.Heard(List.of());
    return state.nodes().stream()
        .map(
            member ->
                member.id() == node.nodeId()
                    ? completedFuture(replicas.heard(System.nanoTime()))
                    : ask(
                        member.id(),
                        REPLICAS,
                        new Calls.None(),
                        ReplicaRoster.Heard.class,
                        TIMEOUT,
                        none))
        .toList();
  }

  /** This node's own figures. */
  public CompletableFuture<NodeStats> stats(boolean digest) {
    return NodeStats.collect(node, traffic, checkpoints.claimReport(), digest);
  }

  /** Not through the cluster, of which this node may be no member. */
  private CompletableFuture<NodeStats> ownStats(boolean digest) {
    return stats(digest)
        .orTimeout((digest ? DIGEST_TIMEOUT : TIMEOUT).toMillis(), TimeUnit.MILLISECONDS)
        .exceptionally(silent -> NodeStats.UNKNOWN);
  }

  /** A node that is outside the cluster reaches only itself. */
  private ClusterMembers members() {
    ClusterMembers members = node.members();
    return members.gone(node.nodeId())
        ? new ClusterMembers(Set.of(node.nodeId()), Set.of())
        : members;
  }

  private <T> CompletableFuture<T> ask(
      long member, String method, Object request, Class<T> type, Duration timeout, T otherwise) {
    return node.members().healthy(member)
        ? node.rpc().call(member, method, request, type, timeout).exceptionally(silent -> otherwise)
        : completedFuture(otherwise);
  }
}
