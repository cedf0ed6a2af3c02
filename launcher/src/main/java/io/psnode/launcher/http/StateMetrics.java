package io.psnode.launcher.http;

import io.prometheus.metrics.model.registry.MultiCollector;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import io.prometheus.metrics.model.snapshots.Unit;
import io.psnode.actors.node.Node;
import io.psnode.actors.settings.CredentialUpkeep;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Tls;
import io.psnode.actors.status.NodeStats;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.protocol.SaveFailures;
import io.psnode.transport.Status;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What the node and its cluster hold, read at each scrape. Figures that cannot be had in time are
 * left out, so that a troubled node still reports the rest.
 */
final class StateMetrics implements MultiCollector {
  /** Longer than a status waits for a silent member, and shorter than Prometheus waits for us. */
  private static final long PATIENCE_SECONDS = 7;

  private final Node node;
  private final NodeSettings settings;

  StateMetrics(Node node, NodeSettings settings) {
    this.settings = settings;
    this.node = node;
  }

  @Override
  public MetricSnapshots collect() {
    CompletableFuture<Optional<NodeStats>> stats = ifInTime(node.runtime().stats());
    CompletableFuture<Optional<Status>> status = ifInTime(node.runtime().status(false));
    Gauges gauges = new Gauges();
    gauges.add("psnode_ready", "1 if /health/ready answers 200.", node.ready() ? 1 : 0);
    addCredentials(gauges, settings);
    stats.join().ifPresent(own -> addNode(gauges, own));
    // A node outside any cluster has nothing to say about one.
    status
        .join()
        .filter(cluster -> !cluster.clusterId().isEmpty())
        .ifPresent(cluster -> addCluster(gauges, cluster));
    return gauges.build();
  }

  private static <T> CompletableFuture<Optional<T>> ifInTime(CompletionStage<T> answer) {
    return answer
        .thenApply(Optional::of)
        .exceptionally(failure -> Optional.empty())
        .toCompletableFuture()
        .completeOnTimeout(Optional.empty(), PATIENCE_SECONDS, TimeUnit.SECONDS);
  }

  static void addCredentials(Gauges gauges, NodeSettings settings) {
    Tls tls = settings.tls;
    if (tls != null) {
      gauges.add(
          "psnode_certificate_expiry_timestamp_seconds",
          "When this node's certificate ends, or its authority.",
          (double) tls.expiry().getEpochSecond());
    }
    gauges.add(
        "psnode_credentials_stale",
        "1 while changed TLS or token files cannot be used.",
        CredentialUpkeep.unusableFiles(settings).isEmpty() ? 0 : 1);
  }

  private void addNode(Gauges gauges, NodeStats stats) {
    gauges.add(
        "psnode_memory_used_bytes",
        "Row memory in use, backups included.",
        (double) stats.memoryUsed());
    gauges.add(
        "psnode_memory_budget_bytes", "This node's --memory.", (double) stats.memoryBudget());
    gauges.add("psnode_sessions", "Open connections from clients.", stats.sessions());
    gauges.add("psnode_primary_shards", "Shards that this node serves.", stats.shards().size());
    gauges.add(
        "psnode_loading_shards", "Copies that are replaying their log.", stats.loading().size());
    Status.Folder folder = stats.folder();
    gauges.add("psnode_ephemeral", "1 if this node has no data folder.", folder == null ? 1 : 0);
    if (folder != null) {
      addFolder(gauges, folder, stats.diskFault());
    }

    Map<Integer, Labels> names =
        node.runtime().context().state().catalog().tables().stream()
            .collect(
                Collectors.toMap(
                    TableDef::id, table -> labelsIn(table.namespace(), "table", table.name())));
    Map<Labels, NodeStats.Table> tables = new HashMap<>();
    for (NodeStats.Table table : stats.tables()) {
      Labels name = names.get(table.id());
      if (name != null) {
        tables.put(name, table);
      }
    }
    gauges.add(
        "psnode_table_rows",
        "Rows in this node's primaries.",
        tables,
        table -> (double) table.rows());
    gauges.add(
        "psnode_table_bytes", "Memory of those rows.", tables, table -> (double) table.bytes());
    // Gauges, not counters: a count moves to another node with its shard, so it can fall here.
    gauges.add(
        "psnode_table_skipped_keys",
        "Updates that those shards left out, for want of memory or to keep a row finite.",
        tables,
        table -> (double) table.skipped());
    gauges.add(
        "psnode_table_evicted_rows",
        "Rows that those shards evicted.",
        tables,
        table -> (double) table.evicted());
  }

  private static void addFolder(Gauges gauges, Status.Folder folder, String fault) {
    gauges.add("psnode_log_bytes", "The length of the log.", (double) folder.logBytes());
    gauges.add(
        "psnode_log_limit_bytes",
        "The length at which writes wait for snapshots.",
        (double) folder.logLimitBytes());
    gauges.add(
        "psnode_log_unsynced_bytes",
        "What a power cut could take from this node now.",
        (double) folder.unsyncedBytes());
    gauges.add(
        "psnode_snapshot_bytes",
        "The snapshots in the data folder.",
        (double) folder.snapshotBytes());
    gauges.add(
        "psnode_disk_free_bytes", "Room on the data folder's disk.", (double) folder.freeBytes());
    gauges.add("psnode_disk_fault", "1 while the disk takes no writes.", fault.isEmpty() ? 0 : 1);
    gauges.add(
        "psnode_disk_damaged_copies",
        "Copies whose files this node has found damaged since it started.",
        folder.damagedCopies());
    gauges.addCounter(
        "psnode_disk_wait_seconds",
        "Time in which writes waited for the disk.",
        Unit.millisToSeconds(folder.waitedMillis()));
  }

  private static void addDurability(Gauges gauges, Status status) {
    gauges.add(
        "psnode_cluster_quorum",
        "1 if this node reaches a quorum of the voters.",
        status.quorum() ? 1 : 0);
    gauges.add(
        "psnode_cluster_absent_members",
        "Unreachable members that have stopped or been removed.",
        (double)
            Stream.concat(status.servers().stream(), status.schedulers().stream())
                .filter(Status.Member::absent)
                .count());
    gauges.add(
        "psnode_cluster_awaited_members",
        "Members without which the cluster, or a shard, cannot go on.",
        status.awaited().size());
    gauges.add(
        "psnode_cluster_copies_away",
        "Copies that were in sync, and are kept to catch up from.",
        status.shards().stream().mapToInt(shard -> shard.away().size()).sum());
    gauges.add(
        "psnode_cluster_unreadable_shards",
        "Shards whose every in-sync copy has damaged files.",
        status.unreadableShards().size());
    gauges.add(
        "psnode_cluster_losses",
        "How often acknowledged writes may have been lost.",
        status.losses());
    Status.Event loss = status.lastLoss();
    gauges.add(
        "psnode_cluster_last_loss_timestamp_seconds",
        "When that was last reported; 0 for never.",
        loss == null ? 0 : Unit.millisToSeconds(loss.timeMillis()));
  }

  private void addCluster(Gauges gauges, Status status) {
    gauges.add("psnode_cluster_ready", "1 if every shard is served.", status.ready() ? 1 : 0);
    gauges.add(
        "psnode_cluster_tolerated_failures",
        "Members that can die at once while training goes on.",
        status.toleratesFailures());
    gauges.add(
        "psnode_cluster_under_replicated_shards",
        "Shards with too few copies in sync.",
        status.underReplicated());
    gauges.add(
        "psnode_cluster_copies_behind",
        "Copies that are still catching up with their primary.",
        status.shards().stream().mapToInt(shard -> shard.building().size()).sum());
    gauges.add(
        "psnode_cluster_lost_shards", "Shards with no copy left.", status.lostShards().size());
    gauges.add(
        "psnode_cluster_members",
        "Servers and schedulers.",
        membersByState(status),
        Long::doubleValue);
    Map<Labels, Status.Namespace> namespaces = new HashMap<>();
    status.namespaces().forEach(each -> namespaces.put(labelsIn(each.name()), each));
    gauges.add(
        "psnode_cluster_tables", "Tables and tensors.", namespaces, Status.Namespace::tables);
    Map<Labels, Status.Checkpoint> checkpoints = new HashMap<>();
    for (Status.Namespace namespace : status.namespaces()) {
      // One without tables is saved no more, and its age would raise an alert for ever.
      if (namespace.lastCheckpoint() != null
          && (namespace.tables() > 0 || namespace.name().equals(Namespaces.DEFAULT))) {
        checkpoints.put(labelsIn(namespace.name()), namespace.lastCheckpoint());
      }
    }
    gauges.add(
        "psnode_cluster_checkpoint_age_seconds",
        "Time since the latest checkpoint.",
        checkpoints,
        last -> Unit.millisToSeconds(Math.max(0, System.currentTimeMillis() - last.timeMillis())));
    gauges.add(
        "psnode_cluster_checkpoint_failing",
        "1 from a failed save until one works.",
        SaveFailures.of(node.runtime().context().state()).isEmpty() ? 0 : 1);
    gauges.add(
        "psnode_cluster_checkpoint_store_fault",
        "1 while some server lacks the checkpoint store, does not share it, or cannot write to it.",
        status.storeFault() ? 1 : 0);
    addDurability(gauges, status);
    addTrainers(gauges, status.groups());
  }

  private static Map<Labels, Long> membersByState(Status status) {
    Map<Labels, Long> counts = new HashMap<>();
    for (String state : List.of("up", "leaving", "unreachable")) {
      counts.put(Labels.of("state", state), 0L);
    }
    Stream.concat(status.servers().stream(), status.schedulers().stream())
        .forEach(member -> counts.merge(Labels.of("state", member.state()), 1L, Long::sum));
    return counts;
  }

  private static void addTrainers(Gauges gauges, List<Status.Group> groups) {
    Map<Labels, Status.Trainer> active = new HashMap<>();
    Map<Labels, Status.Group> byName = new HashMap<>();
    for (Status.Group group : groups) {
      byName.put(labelsIn(group.namespace(), "group", group.name()), group);
      if (group.partial()) {
        continue;
      }
      for (Status.Trainer trainer : inState(group, "active")) {
        active.put(
            labelsIn(group.namespace(), "group", group.name(), "rank", "" + trainer.rank()),
            trainer);
      }
    }
    gauges.add(
        "psnode_cluster_trainer_step",
        "The step that an active trainer last reported.",
        active,
        trainer -> (double) trainer.step());
    gauges.add(
        "psnode_cluster_trainer_lag_steps",
        "Steps behind the fastest active trainer of the group.",
        active,
        trainer -> (double) trainer.lag());
    gauges.add(
        "psnode_cluster_trainer_waiting_ratio",
        "The share of recent time in which an active trainer waited for other ranks.",
        active,
        Status.Trainer::waitingShare);
    gauges.add(
        "psnode_cluster_trainer_awaited_ratio",
        "The share of recent time in which the other ranks, on average, waited for it.",
        active,
        Status.Trainer::awaitedShare);
    gauges.add(
        "psnode_cluster_dropped_trainers",
        "Ranks that were dropped and not replaced.",
        byName,
        group -> inState(group, "dropped").size());
  }

  /** The default namespace's series have no such label, which Prometheus takes for an empty one. */
  static Labels labelsIn(String namespace, String... namesAndValues) {
    Labels labels = Labels.of(namesAndValues);
    return namespace.equals(Namespaces.DEFAULT) ? labels : labels.add("namespace", namespace);
  }

  private static List<Status.Trainer> inState(Status.Group group, String state) {
    return group.trainers().stream().filter(trainer -> trainer.state().equals(state)).toList();
  }
}
