package io.psnode.actors.status;

import io.psnode.actors.control.NodeContext;
import io.psnode.actors.control.Observations;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.SaveFailures;
import io.psnode.shards.groups.GroupProgress;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.Restart;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Event;
import io.psnode.shards.state.NodeInfo;
import io.psnode.transport.Status;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns a committed state and the nodes' figures into what {@code status} shows. */
final class StatusReport {
  private final ClusterState state;
  private final ClusterMembers members;
  private final Map<Integer, NodeStats.Table> tables = new HashMap<>();
  private final LoadReport load;
  private final ClusterHealth health;
  private final @Nullable String namespace;

  /** Without a {@code namespace}, it shows the tables and groups of all. */
  StatusReport(
      ClusterState state,
      ClusterMembers members,
      Map<Long, NodeStats> stats,
      Observations.Snapshot observed,
      @Nullable String namespace) {
    this.namespace = namespace;
    this.state = state;
    this.members = members;
    this.load = new LoadReport(stats.values().stream().map(NodeStats::load).toList());
    stats
        .values()
        .forEach(
            node ->
                node.tables()
                    .forEach(table -> tables.merge(table.id(), table, NodeStats.Table::plus)));
    // A job is not held up by another namespace's restore or lost tables. Operators name none.
    String own = Namespaces.unlessDefault(namespace);
    ClusterState judged =
        own == null
            ? state
            : state.edit(
                draft -> draft.catalog = draft.catalog.withTables(draft.catalog.tablesIn(own)));
    health = new ClusterHealth(judged, members, stats, observed);
  }

  Status build(
      NodeContext node,
      String notServing,
      List<GroupProgress> progress,
      List<Status.Replica> replicas,
      boolean digest) {
    String waitingFor = notServing.isEmpty() ? health.outage() : notServing;
    // A node that serves has a quorum, even if some voters suspect each other.
    boolean quorum = notServing.isEmpty() || health.quorum();
    Set<Integer> unserved = new HashSet<>(health.shardsNotServedOnce());
    unserved.addAll(health.state.lostShards());
    List<Status.Group> groups = GroupReport.of(state.groups(), progress, load.steps());
    long nowMillis = System.currentTimeMillis();
    return new Status(
        node.handshaker().clusterName(),
        Objects.requireNonNullElse(node.handshaker().clusterId(), ""),
        state.version(),
        nowMillis,
        waitingFor.isEmpty(),
        waitingFor,
        addressOf(node.coordinator()),
        state.policy().copies(),
        health.underReplicated(),
        health.moving(),
        health.toleratedFailures(),
        health.state.lostShards(),
        Stream.concat(
                Warnings.of(health, quorum, nowMillis).stream(),
                replicas.stream().flatMap(replica -> replica.warnings().stream()))
            .toList(),
        state.nodes().stream().filter(NodeInfo::server).map(this::member).toList(),
        state.nodes().stream().filter(member -> !member.server()).map(this::member).toList(),
        IntStream.range(0, state.placements().size())
            .mapToObj(shard -> shard(shard, quorum && state.ready() && !unserved.contains(shard)))
            .toList(),
        shownTables().stream().map(this::table).toList(),
        groups.stream()
            .filter(group -> namespace == null || group.namespace().equals(namespace))
            .toList(),
        events(),
        lastCheckpointOf(Namespaces.orDefault(namespace)),
        !SaveFailures.of(state).isEmpty(),
        !StoreWarnings.of(health).isEmpty(),
        digest ? digest(waitingFor) : null,
        quorum,
        health.awaited(quorum).stream().map(NodeInfo::address).toList(),
        health.unreadableShards(),
        health.partial(),
        state.catalog().losses(),
        Warnings.lastLoss(state),
        namespace,
        CheckpointNotes.namespaces(state).stream().map(this::summaryOf).toList(),
        replicas,
        false);
  }

  /** Merges by time, but keeps the cluster's order, which coordinators' clocks may contradict. */
  private List<Status.Event> events() {
    Queue<Status.Event> own = new ArrayDeque<>(health.observed.events());
    List<Status.Event> all = new ArrayList<>();
    for (Event event : state.events()) {
      while (!own.isEmpty() && own.element().timeMillis() <= event.timeMillis()) {
        all.add(own.remove());
      }
      all.add(new Status.Event(event.timeMillis(), event.text(), event.alarming()));
    }
    all.addAll(own);
    return all;
  }

  private List<TableDef> shownTables() {
    return namespace == null ? state.catalog().tables() : state.catalog().tablesIn(namespace);
  }

  private Status.Namespace summaryOf(String name) {
    List<NodeStats.Table> own = state.catalog().tablesIn(name).stream().map(this::sumsOf).toList();
    return new Status.Namespace(
        name,
        own.size(),
        own.stream().mapToLong(NodeStats.Table::rows).sum(),
        own.stream().mapToLong(NodeStats.Table::bytes).sum(),
        (int) state.groups().stream().filter(group -> group.def().namespace().equals(name)).count(),
        lastCheckpointOf(name));
  }

  private Status.@Nullable Checkpoint lastCheckpointOf(String name) {
    CheckpointNotes.Latest latest = CheckpointNotes.latest(state, name);
    return latest == null ? null : new Status.Checkpoint(latest.name(), latest.createdMillis());
  }

  private Status.Member member(NodeInfo node) {
    NodeStats own = health.statsOf(node.id());
    int primaries =
        (int) state.placements().stream().filter(placement -> placement.ledBy(node.id())).count();
    int backups =
        (int)
            state.placements().stream()
                .flatMap(placement -> placement.backups().stream())
                .filter(copy -> copy.node() == node.id())
                .count();
    return new Status.Member(
        node.address(),
        node.name(),
        node.label(),
        !members.healthy(node.id()) ? "unreachable" : node.leaving() ? "leaving" : "up",
        own.tables().stream().mapToLong(NodeStats.Table::rows).sum(),
        primaries,
        backups,
        own.memoryUsed(),
        own.memoryBudget(),
        own.sessions(),
        own.requests(),
        own.rowsMoved(),
        own.latencyMicros(),
        own.uptimeMillis(),
        members.gone(node.id()),
        health.replaced(node),
        !node.durable(),
        own.folder(),
        health.diskFault(node));
  }

  private Status.Shard shard(int shard, boolean served) {
    Placement placement = state.placements().get(shard);
    Copy primary = placement.primary();
    return new Status.Shard(
        shard,
        placement.epoch(),
        served,
        load.keysPerSecond(shard),
        primary == null ? null : addressOf(primary.node()),
        addressesOf(placement.backups()),
        addressesOf(placement.learners()),
        placement.away().stream().map(this::addressOf).toList(),
        health.loading(shard).stream().map(this::addressOf).toList(),
        placement.restarts().stream()
            .filter(restart -> restart.index() == Restart.UNREADABLE)
            .map(restart -> addressOf(restart.node()))
            .toList());
  }

  private Status.Table table(TableDef def) {
    NodeStats.Table sums = sumsOf(def);
    return new Status.Table(
        def.name(),
        def.dim(),
        def.shape(),
        def.optimizer().kind(),
        def.shape().isEmpty() ? load.hotKeys(def.id(), state.placements().size()) : List.of(),
        sums.rows(),
        sums.bytes(),
        sums.skipped(),
        sums.evicted(),
        sums.step(),
        sums.syncGroup(),
        sums.syncStep(),
        sums.changes(),
        HexFormat.of().toHexDigits(sums.fingerprint()),
        def.namespace());
  }

  /** Refuses unless every shard is served, since a digest of only some would be silently wrong. */
  private String digest(String waitingFor) {
    if (!waitingFor.isEmpty()) {
      boolean lost = !state.lostShards().isEmpty() || !health.unreadableShards().isEmpty();
      ErrorCode code = lost ? ErrorCode.SHARD_LOST : ErrorCode.RETRY;
      throw code.refusal("the digest is waiting for " + waitingFor);
    } else if (health.partial()) {
      throw ErrorCode.RETRY.refusal("the digest is waiting for every shard to know every table");
    }
    long digest = 0;
    for (TableDef def : shownTables()) {
      digest += Keys.hash(Keys.hash(Keys.seedOf(def.name())) + sumsOf(def).digest());
    }
    return HexFormat.of().toHexDigits(digest);
  }

  private NodeStats.Table sumsOf(TableDef def) {
    return tables.getOrDefault(def.id(), NodeStats.Table.none(def.id()));
  }

  private List<String> addressesOf(List<Copy> copies) {
    return copies.stream().map(copy -> addressOf(copy.node())).toList();
  }

  private String addressOf(long id) {
    NodeInfo node = state.node(id);
    return node == null ? "" : node.address();
  }
}
