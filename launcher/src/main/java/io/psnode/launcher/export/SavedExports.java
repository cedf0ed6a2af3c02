package io.psnode.launcher.export;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.serving.source.SavedModel;
import io.psnode.shards.storage.Location;
import io.psnode.shards.table.TableRules;
import io.psnode.transport.Json;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Exports as a replica's model, one table each. Their ids number them from 1. */
final class SavedExports implements SavedModel {
  private final List<ImportFolder> folders = new ArrayList<>();
  private final List<TableDef> tables = new ArrayList<>();
  private final StringBuilder contents = new StringBuilder();

  /** Files with no manifest say nothing of their table, so {@code chosen} must name it. */
  SavedExports(List<Location> exports, Set<String> chosen) throws IOException {
    for (Location location : exports) {
      ImportFolder folder = new ImportFolder(location);
      TableDef table = tableOf(folder, location, exports.size() == 1 ? chosen : Set.of());
      if (tables.stream().anyMatch(other -> other.name().equals(table.name()))) {
        throw CommandFailure.usage(
            location + " is a second export of table " + table.name() + "; load only one");
      }
      folders.add(folder);
      tables.add(table.withId(folders.size()));
      contents.append(new String(Json.write(table), UTF_8)).append(folder.checksums());
    }
  }

  private static TableDef tableOf(ImportFolder folder, Location location, Set<String> chosen) {
    ExportManifest manifest = folder.manifest;
    if (manifest != null && manifest.holdsOnlyChanges()) {
      throw CommandFailure.usage(
          location + " holds only the changes since " + manifest.since() + "; load a whole export");
    } else if (manifest != null) {
      return manifest.table().withoutNamespace();
    } else if (chosen.size() != 1) {
      throw CommandFailure.usage(
          location + " has no manifest; load it alone, and give its table one name with --tables");
    }
    String name = chosen.iterator().next();
    long[] shape = folder.form.shape().stream().mapToLong(Long::longValue).toArray();
    TableSpec spec =
        shape.length == 0
            ? TableSpec.sparse(name, folder.form.dim())
            : TableSpec.dense(name, shape);
    return TableRules.normalize(TableDef.of(spec));
  }

  @Override
  public String id() {
    return "export " + HexFormat.of().toHexDigits(Keys.seedOf(contents.toString()));
  }

  @Override
  public List<TableDef> tables() {
    return List.copyOf(tables);
  }

  @Override
  public long rows(TableDef table) {
    return table.dense()
        ? (Limits.denseFloats(table.shape()) + table.dim() - 1) / table.dim()
        : folders.get(table.id() - 1).rows;
  }

  @Override
  public void read(Map<Integer, Sink> sinks) {
    try {
      for (TableDef table : tables) {
        Sink sink = sinks.get(table.id());
        if (sink != null && table.dense()) {
          folders.get(table.id() - 1).readBlocks(sink::put);
        } else if (sink != null) {
          folders.get(table.id() - 1).readRows(sink::put, bytes -> {});
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
