package io.psnode.serving;

import io.psnode.actors.settings.CredentialUpkeep;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.TableDef;
import io.psnode.serving.model.ModelVersion;
import io.psnode.serving.model.ServedModel;
import io.psnode.serving.model.ServedTable;
import io.psnode.shards.memory.Arena;
import io.psnode.transport.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Describes a replica, for its cluster's status and for its own. */
record ReplicaStatus(
    NodeSettings node, ReplicaSettings settings, HostPort address, ServedModel model, Arena arena) {

  Status.Replica own() {
    try (ModelVersion version = model.acquire()) {
      return own(version);
    }
  }

  private Status.Replica own(ModelVersion version) {
    return new Status.Replica(
        address.toString(),
        node.name,
        settings.namespace(),
        settings.from() instanceof ReplicaSettings.Files files ? files.address() : null,
        settings.type().label(),
        version.identity() == null ? "loading" : "ready",
        model.lagMillis(System.nanoTime()),
        version.tables().size(),
        version.tables().stream().mapToLong(table -> table.rows().size()).sum(),
        arena.used(),
        arena.budget(),
        model.problem());
  }

  Status whole() {
    try (ModelVersion version = model.acquire()) {
      Status.Replica own = own(version);
      List<String> warnings = new ArrayList<>(own.warnings());
      CredentialUpkeep.warnings(node).forEach(text -> warnings.add("this replica " + text));
      String loading =
          "its tables to load" + (own.problem().isEmpty() ? "" : "; it " + own.problem());
      boolean ready = version.identity() != null;
      return new Status(
          node.clusterName,
          Objects.requireNonNullElse(version.identity(), ""),
          0,
          System.currentTimeMillis(),
          ready,
          ready ? "" : loading,
          "",
          0,
          0,
          0,
          0,
          List.of(),
          warnings,
          List.of(),
          List.of(),
          List.of(),
          version.tables().stream().map(this::table).toList(),
          List.of(),
          List.of(),
          null,
          false,
          false,
          null,
          true,
          List.of(),
          List.of(),
          false,
          0,
          null,
          settings.namespace(),
          List.of(),
          List.of(own),
          true);
    }
  }

  private Status.Table table(ServedTable table) {
    TableDef def = table.def();
    return new Status.Table(
        def.name(),
        def.dim(),
        def.shape(),
        def.optimizer().kind(),
        List.of(),
        table.rows().size(),
        table.rows().bytes(),
        0,
        0,
        0,
        0,
        0,
        0,
        "",
        settings.namespace());
  }
}
