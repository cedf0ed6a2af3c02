package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.state.NodeInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;

/**
 * Judges whether a restore or a clone fits every server that has a copy, and how it has to be made.
 */
final class MemoryCheck {
  private record Server(NodeInfo node, WorkReport.MemoryUse use, long needed) {
    long beside() {
      return use.used() + needed;
    }

    long inTheEnd() {
      return beside() - use.replaced();
    }

    /** Beyond this, tables that are being trained get no new rows. */
    long newRowsLimit() {
      return Arena.newRowsLimit(use.budget());
    }

    /** An index needs a little room to grow in. Beyond this, a copy might fail to take its rows. */
    long ceiling() {
      return use.budget() - use.budget() / 64;
    }
  }

  private final List<Server> servers = new ArrayList<>();
  private final boolean mayFillBudget;

  /**
   * @param rowBytes the bare rows of the restored tables
   * @param othersStay whether the cluster has tables that the restore does not replace
   */
  MemoryCheck(
      Map<NodeInfo, WorkReport.Result> reports,
      Map<NodeInfo, List<Integer>> shardsOf,
      List<Long> shardBytes,
      long rowBytes,
      boolean othersStay) {
    reports.forEach(
        (node, report) -> {
          long needed =
              shardsOf.getOrDefault(node, List.of()).stream().mapToLong(shardBytes::get).sum();
          servers.add(new Server(node, Objects.requireNonNull(report.memory()), needed));
        });
    // A model that was saved at the limit must fit again, though its index is laid out anew.
    mayFillBudget =
        !othersStay
            || rowBytes <= servers.stream().mapToLong(server -> server.use().replacedRows()).sum();
  }

  /** Whether the new tables fit beside the old ones, and still leave room for new rows. */
  boolean fitsBesideEasily() {
    return servers.stream()
        .allMatch(server -> server.needed() == 0 || server.beside() <= server.newRowsLimit());
  }

  boolean allCanStage() {
    return servers.stream()
        .allMatch(server -> server.use().canStage() && server.node().policy().checkpoints());
  }

  /** Refuses unless the new tables fit once the old ones are gone, at no other table's cost. */
  void requireFitsInTheEnd() {
    for (Server server : servers) {
      long limit = mayFillBudget ? server.ceiling() : server.newRowsLimit();
      if (server.needed() > server.use().replaced() && server.inTheEnd() > limit) {
        throw full(
            server,
            server.use().used() - server.use().replaced(),
            "other tables take",
            "Raise --memory, add a server, or drop a table");
      }
    }
  }

  /** Refuses unless a table that replaces none fits, at no other table's cost. */
  void requireFitsAsNewTable() {
    for (Server server : servers) {
      if (server.needed() > 0 && server.beside() > server.newRowsLimit()) {
        throw full(
            server,
            server.use().used(),
            "the live tables take",
            "Raise --memory, add a server, or drop a table");
      }
    }
  }

  void requireFitsBeside() {
    for (Server server : servers) {
      if (server.needed() > 0 && server.beside() > server.ceiling()) {
        throw full(
            server,
            server.use().used(),
            "the live tables take",
            "Only servers with data folders can free the old tables first. Raise --memory, or drop the tables and restore by name");
      }
    }
  }

  /**
   * For a restore that nothing can take the place of: one that has freed its tables, or a new
   * cluster's. It is tried unless it surely cannot fit, as the sizes are estimated on the high
   * side.
   */
  void requireMayFit() {
    for (Server server : servers) {
      if (server.beside() - server.needed() / 16 > server.use().budget()) {
        throw full(
            server, server.use().used(), "other tables take", "Raise --memory, or add a server");
      }
    }
  }

  private static Refusal full(Server server, long taken, String takers, String remedy) {
    return ErrorCode.FULL.refusal(
        String.format(
            Locale.ROOT,
            "%s has no room: its copies of the new tables need %.1f MiB, and %s %.1f MiB of its %.1f MiB memory budget, whose last sixteenth is kept for backups and checkpoints. %s",
            server.node().describe(),
            server.needed() / 0x1p20,
            takers,
            taken / 0x1p20,
            server.use().budget() / 0x1p20,
            remedy));
  }
}
