package io.psnode.actors.status;

import io.psnode.actors.control.NodeContext;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.Ranges;
import io.psnode.transport.Status;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Turns a committed state and the nodes' figures into what {@code status} shows. */
final class StatusReport {
  private final ClusterState state;
  private final ClusterMembers members;
  private final Map<Long, NodeStats> stats;
  private final Map<Integer, NodeStats.Table> tables = new HashMap<>();
  private final int wantedCopies;

  StatusReport(ClusterState state, ClusterMembers members, Map<Long, NodeStats> stats) {
    this.state = state;
    this.members = members;
    this.stats = stats;
    stats
        .values()
        .forEach(
            node ->
                node.tables()
                    .forEach(table -> tables.merge(table.id(), table, NodeStats.Table::plus)));
    long servers = state.nodes().stream().filter(node -> node.server() && !node.leaving()).count();
    wantedCopies = (int) Math.max(1, Math.min(state.policy().copies(), servers));
  }

  Status build(
      NodeContext node,
      String notServing,
      List<Status.Group> groups,
      Status.@Nullable Checkpoint checkpoint,
      boolean digest) {
    String waitingFor = notServing.isEmpty() ? outage() : notServing;
    return new Status(
        node.handshaker().clusterName(),
        Objects.requireNonNullElse(node.handshaker().clusterId(), ""),
        waitingFor.isEmpty(),
        waitingFor,
        addressOf(node.coordinator()),
        state.policy().copies(),
        (int)
            state.placements().stream()
                .filter(placement -> healthyCopies(placement) < wantedCopies)
                .count(),
        (int) state.placements().stream().filter(this::moving).count(),
        toleratedFailures(),
        state.lostShards(),
        warnings(),
        state.nodes().stream().filter(NodeInfo::server).map(this::member).toList(),
        state.nodes().stream().filter(member -> !member.server()).map(this::member).toList(),
        IntStream.range(0, state.placements().size()).mapToObj(this::shard).toList(),
        state.catalog().tables().stream().map(this::table).toList(),
        groups,
        state.events().stream()
            .map(event -> new Status.Event(event.timeMillis(), event.text(), event.alarming()))
            .toList(),
        checkpoint,
        digest ? digest(waitingFor) : null);
  }

  private String outage() {
    if (!state.lostShards().isEmpty()) {
      return "a restore: every copy of shards " + Ranges.of(state.lostShards()) + " was lost";
    } else if (!state.catalog().freed().isEmpty()) {
      return CheckpointNotes.awaitedRestore(state);
    }
    List<Integer> unserved = shardsNotServedOnce();
    return unserved.isEmpty() ? "" : "the primaries of shards " + Ranges.of(unserved);
  }

  private List<Integer> shardsNotServedOnce() {
    int[] primaries = new int[state.placements().size()];
    stats
        .values()
        .forEach(
            node ->
                node.shards().stream()
                    .filter(shard -> shard < primaries.length)
                    .forEach(shard -> primaries[shard]++));
    return IntStream.range(0, primaries.length)
        .filter(shard -> primaries[shard] != 1)
        .boxed()
        .toList();
  }

  private long healthyCopies(Placement placement) {
    return placement.inSync().stream().filter(copy -> members.healthy(copy.node())).count();
  }

  private boolean moving(Placement placement) {
    return !placement.learners().isEmpty() || placement.inSync().size() > wantedCopies;
  }

  /** Training goes on while every shard keeps a copy, and most voters live. */
  private int toleratedFailures() {
    long copies = state.placements().stream().mapToLong(this::healthyCopies).min().orElse(0);
    long voters = state.voters().stream().filter(members::healthy).count();
    long spareVoters = voters - (state.voters().size() / 2 + 1);
    return (int) Math.max(0, Math.min(copies - 1, spareVoters));
  }

  private List<String> warnings() {
    List<String> warnings = new ArrayList<>();
    if (state.nodes().size() == 2) {
      warnings.add(
          "two members cannot fail over by themselves; add a third, which may be a --role scheduler");
    }
    for (NodeInfo node : state.nodes()) {
      NodeStats own = stats.getOrDefault(node.id(), NodeStats.UNKNOWN);
      if (own.memoryBudget() > 0 && own.memoryUsed() > 0.9 * own.memoryBudget()) {
        warnings.add(node.describe() + " has used over 90% of its --memory");
      }
    }
    return warnings;
  }

  private Status.Member member(NodeInfo node) {
    NodeStats own = stats.getOrDefault(node.id(), NodeStats.UNKNOWN);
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
        own.latencyMicros());
  }

  private Status.Shard shard(int shard) {
    Placement placement = state.placements().get(shard);
    Copy primary = placement.primary();
    return new Status.Shard(
        shard,
        placement.epoch(),
        primary == null ? null : addressOf(primary.node()),
        addressesOf(placement.backups()),
        addressesOf(placement.learners()));
  }

  private Status.Table table(TableDef def) {
    NodeStats.Table sums = sumsOf(def);
    return new Status.Table(
        def.name(),
        def.dim(),
        def.shape(),
        def.optimizer().kind(),
        sums.rows(),
        sums.bytes(),
        sums.skipped(),
        sums.evicted(),
        sums.step(),
        sums.stepSum(),
        sums.changes());
  }

  /** Refuses unless every shard is served, since a digest of only some would be silently wrong. */
  private String digest(String waitingFor) {
    if (!waitingFor.isEmpty()) {
      ErrorCode code = state.lostShards().isEmpty() ? ErrorCode.RETRY : ErrorCode.SHARD_LOST;
      throw code.refusal("the digest is waiting for " + waitingFor);
    }
    long digest = 0;
    for (TableDef def : state.catalog().tables()) {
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
