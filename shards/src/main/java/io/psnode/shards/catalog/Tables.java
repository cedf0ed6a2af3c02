package io.psnode.shards.catalog;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.state.Catalog;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.table.TableRules;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Changes to the catalog of tables. Each is idempotent. */
public final class Tables {
  private static final int NAMES_LISTED = 20;

  private Tables() {}

  /** A table, and how the request that opened it differs from it. */
  public record Opened(TableDef table, boolean created, List<String> warnings) {}

  public static Opened declare(ClusterState.Draft draft, TableDef declared) {
    TableDef wanted = TableRules.normalize(declared);
    TableDef stored = draft.catalog.named(wanted.namespace(), wanted.name());
    if (stored != null) {
      wanted = wanted.asDeclarationOf(stored);
      requireSameIdentity(stored, wanted);
      List<String> warnings = differences(stored, wanted);
      warnings.addAll(keptDtype(stored, declared));
      return new Opened(stored, false, warnings);
    }
    ClosedNamespaces.requireOpen(draft.notes, wanted.namespace());
    if (draft.catalog.tables().size() >= Limits.MAX_TABLES) {
      throw ErrorCode.INVALID.refusal(
          "a cluster holds at most " + Limits.MAX_TABLES + " tables; drop some first");
    }
    List<TableDef> tables = new ArrayList<>(draft.catalog.tables());
    TableDef created = withOwnCreationTime(wanted, tables).withId(draft.takeId());
    tables.add(created);
    draft.catalog = draft.catalog.withTables(tables);
    return new Opened(created, true, List.of());
  }

  /** Retention tells tables apart by that time, since one may be renamed to another's name. */
  private static TableDef withOwnCreationTime(TableDef table, List<TableDef> others) {
    Set<@Nullable Long> taken =
        others.stream().map(TableDef::createdMillis).collect(Collectors.toSet());
    Long millis = table.createdMillis();
    while (millis != null && taken.contains(millis)) {
      millis++;
    }
    return table.createdAt(millis);
  }

  /** For a handle whose table had this id. It follows a rename, and else goes by the name. */
  public static Opened reopen(ClusterState.Draft draft, String namespace, String name, int id) {
    TableDef heir = draft.catalog.inPlaceOf(id);
    return new Opened(
        heir != null && heir.namespace().equals(namespace)
            ? heir
            : find(draft.catalog, namespace, name),
        false,
        List.of());
  }

  /** Refuses if there is none. */
  public static TableDef find(Catalog catalog, String namespace, String name) {
    TableDef stored = catalog.named(namespace, Limits.checkName("table", name));
    if (stored == null) {
      List<TableDef> all = catalog.tablesIn(namespace);
      String owner =
          namespace.equals(Namespaces.DEFAULT) ? "The cluster" : "Namespace '" + namespace + "'";
      String names =
          all.stream().limit(NAMES_LISTED).map(TableDef::name).collect(Collectors.joining(", "));
      throw ErrorCode.NOT_FOUND.refusal(
          "there is no table '"
              + name
              + "'; declare it first. "
              + (all.isEmpty() ? owner + " has no tables" : owner + " has: " + names)
              + (all.size() > NAMES_LISTED ? ", ..." : ""));
    }
    return stored;
  }

  /**
   * Only the name changes. The table keeps its id, so calls in flight, sync steps and incremental
   * checkpoints go on as before.
   */
  public static Opened rename(
      ClusterState.Draft draft, String namespace, int id, String name, String newName) {
    TableDef stored = draft.catalog.inPlaceOf(id);
    Limits.checkName("table", newName);
    if (stored == null || !stored.namespace().equals(namespace)) {
      throw ErrorCode.NOT_FOUND.refusal("table '" + name + "' was dropped or restored meanwhile");
    } else if (stored.name().equals(newName)) {
      return new Opened(stored, false, List.of());
    } else if (!stored.name().equals(name)) {
      throw ErrorCode.CONFLICT.refusal(
          "table '" + name + "' was renamed to '" + stored.name() + "' meanwhile");
    }
    TableDef renamed = stored.named(newName);
    requireFree(draft.catalog, renamed);
    boolean staged =
        draft.catalog.staged().stream()
            .anyMatch(
                table ->
                    table.namespace().equals(namespace)
                        && List.of(name, newName).contains(table.name()));
    if (staged || draft.catalog.freed().contains(stored.id())) {
      throw ErrorCode.RETRY.refusal("a restore or a clone is making a table of one of these names");
    }
    replace(draft, stored, renamed);
    return new Opened(renamed, false, List.of());
  }

  /** Refuses if a table has the name and namespace of this one. */
  public static void requireFree(Catalog catalog, TableDef wanted) {
    if (catalog.named(wanted.namespace(), wanted.name()) != null) {
      throw ErrorCode.CONFLICT.refusal(
          "table '%s' exists%s; choose another name, or drop it"
              .formatted(wanted.name(), Namespaces.suffix(wanted.namespace())));
    }
  }

  private static void replace(ClusterState.Draft draft, TableDef stored, TableDef changed) {
    List<TableDef> tables = new ArrayList<>(draft.catalog.tables());
    tables.set(tables.indexOf(stored), changed);
    draft.catalog = draft.catalog.withTables(tables);
  }

  public static Opened alter(ClusterState.Draft draft, TableDef declared) {
    TableDef stored = find(draft.catalog, declared.namespace(), declared.name());
    TableDef wanted = TableRules.normalize(declared).asDeclarationOf(stored);
    requireSameIdentity(stored, wanted);
    TableRules.checkAlter(stored, wanted);
    if (!wanted.equals(stored)) {
      replace(draft, stored, wanted);
    }
    return new Opened(wanted, false, keptDtype(stored, declared));
  }

  /** Replaces the note that {@code import} keeps on a table, if it is still {@code former}. */
  public static Opened noteImport(
      ClusterState.Draft draft,
      String namespace,
      int id,
      @Nullable String former,
      @Nullable String note) {
    TableDef stored =
        draft.catalog.tablesIn(namespace).stream()
            .filter(table -> table.id() == id)
            .findAny()
            .orElse(null);
    if (stored == null) {
      throw ErrorCode.ROLLED_BACK.refusal("the table was dropped or rolled back during the import");
    }
    if (!Objects.equals(stored.imported(), note)) {
      if (!Objects.equals(stored.imported(), former)) {
        throw ErrorCode.CONFLICT.refusal("another import into '" + stored.name() + "' has begun");
      }
      replace(draft, stored, stored.withImported(note));
    }
    return new Opened(stored.withImported(note), false, List.of());
  }

  /** Returns whether the table was still there. */
  public static boolean drop(ClusterState.Draft draft, int id) {
    List<TableDef> tables = new ArrayList<>(draft.catalog.tables());
    boolean dropped = tables.removeIf(table -> table.id() == id);
    if (dropped) {
      draft.catalog = draft.catalog.withTables(tables);
    }
    return dropped;
  }

  private static void requireSameIdentity(TableDef stored, TableDef wanted) {
    requireSame(stored, "shape", stored.shape(), wanted.shape());
    requireSame(stored, "dim", stored.dim(), wanted.dim());
    requireSame(stored, "dtype", stored.dtype(), wanted.dtype());
    requireSame(stored, "optimizer", stored.optimizer().kind(), wanted.optimizer().kind());
    requireSame(stored, "init", stored.init().kind(), wanted.init().kind());
    requireSame(stored, "init", asFloats(stored.init()), asFloats(wanted.init()));
    requireSame(stored, "seed", stored.seed(), wanted.seed());
  }

  private static void requireSame(TableDef table, String field, Object stored, Object wanted) {
    if (!stored.equals(wanted)) {
      throw ErrorCode.CONFLICT.refusal(
          "table '"
              + table.name()
              + "' exists with "
              + field
              + " "
              + stored
              + ", not "
              + wanted
              + "; declare it as it is, use another name, or drop it");
    }
  }

  private static List<String> differences(TableDef stored, TableDef wanted) {
    Map<String, Object> kept = settings(stored);
    List<String> warnings = new ArrayList<>();
    settings(wanted)
        .forEach(
            (name, value) -> {
              if (!value.equals(kept.get(name))) {
                warnings.add(
                    "table '"
                        + stored.name()
                        + "' keeps its stored "
                        + name
                        + " "
                        + kept.get(name)
                        + ", not "
                        + value
                        + "; alter it to change that");
              }
            });
    return warnings;
  }

  private static List<String> keptDtype(TableDef stored, TableDef declared) {
    return stored.dtype().equals(declared.dtype())
        ? List.of()
        : List.of(
            "table '%s' keeps its stored dtype %s, not %s"
                .formatted(stored.name(), stored.dtype(), declared.dtype()));
  }

  private static Map<String, Object> settings(TableDef table) {
    Map<String, Object> settings = new TreeMap<>(asFloats(table.optimizer()));
    TableDef.LifeCycle life = table.lifeCycle();
    settings.put("admit_after", life.admitAfter());
    settings.put("expire_after_steps", life.expireAfterSteps());
    settings.put("expire_after_seconds", life.expireAfterSeconds());
    settings.put("max_rows", life.maxRows());
    settings.put("when_full", life.whenFull());
    return settings;
  }

  /** Java's 0.05f and Python's 0.05 are the same setting. */
  private static Map<String, Float> asFloats(TableDef.Rule rule) {
    Map<String, Float> floats = new TreeMap<>();
    rule.settings().forEach((name, value) -> floats.put(name, value.floatValue()));
    return floats;
  }
}
