package io.psnode.launcher.export;

import io.psnode.api.internal.Keys;
import io.psnode.api.internal.TableDef;
import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.transport.CheckpointCalls;
import io.psnode.transport.CheckpointCalls.SavedTable;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Recognises a table after renames, which change its name, and restores, which change its id. What
 * stays is when it was declared, and under which name.
 */
final class TableLineage {
  private TableLineage() {}

  /** Absent for a table of release 0.1.0, which cannot be told from another of its name. */
  static @Nullable String sourceOf(TableDef table) {
    return table.createdMillis() == null
        ? null
        : HexFormat.of()
            .toHexDigits(
                Keys.seedOf(
                    table.createdMillis() + "\n" + table.namespace() + "\n" + declaredName(table)));
  }

  /**
   * The table as a checkpoint has it, under any name, or else the one that had its name then. A
   * wrong guess costs only time: a snapshot trusts the ticks of no other id, so rows are compared.
   */
  static SavedTable findIn(PsClient ps, String checkpoint, TableDef table) {
    // Each name costs a call, so the likely ones go first.
    List<String> names =
        ps.checkpoints().get(checkpoint).tables().stream()
            .sorted(
                Comparator.comparing((String name) -> !name.equals(table.name()))
                    .thenComparing(name -> !name.equals(declaredName(table))))
            .toList();
    SavedTable namesake = null;
    for (String name : names) {
      var request = new CheckpointCalls.TableRequest(checkpoint, name);
      SavedTable saved = Client.of(ps).call(CheckpointCalls.TABLE, request, SavedTable.class);
      if (Objects.equals(saved.table().createdMillis(), table.createdMillis())
          && declaredName(saved.table()).equals(declaredName(table))) {
        return saved;
      } else if (name.equals(table.name())) {
        namesake = saved;
      }
    }
    if (namesake == null) {
      throw CommandFailure.usage(
          "checkpoint " + checkpoint + " has no table " + table.name() + "; export it whole");
    }
    return namesake;
  }

  private static String declaredName(TableDef table) {
    return Objects.requireNonNullElse(table.origin(), table.name());
  }
}
