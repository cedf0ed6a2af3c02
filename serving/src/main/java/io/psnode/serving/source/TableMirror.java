package io.psnode.serving.source;

import static java.util.stream.Collectors.toSet;

import io.psnode.api.internal.TableDef;
import io.psnode.serving.model.ModelVersion;
import io.psnode.serving.model.ServedModel;
import io.psnode.serving.model.ServedTable;
import io.psnode.serving.table.WeightTable;
import io.psnode.serving.table.WeightType;
import io.psnode.shards.memory.Arena;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Decides what a replica shows of one cluster. It does no I/O: it is told the cluster's list of
 * tables, and its {@link FollowedTable}s are told their changes.
 *
 * <p>Tables are followed by id, since a restore gives a table a new one. Readers move to a new list
 * in one step, once every table on it is whole. Until then they see the tables of the old list, so
 * they never get a half-loaded table, or a restored one beside one from before that restore.
 */
final class TableMirror implements AutoCloseable {
  private static final int MAX_FORMER_NAMES = 8_192;

  /** The least time between two snapshots of a table that has run out of memory. */
  static final long RELOAD_NANOS = TimeUnit.SECONDS.toNanos(30);

  final String identity;

  private final ServedModel model;
  private final Arena arena;
  private final WeightType type;
  private final Map<Integer, String> formerNames = new LinkedHashMap<>();
  private Map<Integer, FollowedTable> tables = new LinkedHashMap<>();

  private boolean listPending;
  private int highestId;
  private long listedNanos;
  private long neededBytes;

  TableMirror(String identity, ServedModel model, Arena arena, WeightType type) {
    this.identity = identity;
    this.model = model;
    this.arena = arena;
    this.type = type;
  }

  Collection<FollowedTable> tables() {
    return tables.values();
  }

  /** Whether {@link #list} would need to know how many rows these tables have. */
  boolean needsRowCounts(List<TableDef> listed) {
    return lacksRows() || listed.stream().anyMatch(def -> !tables.containsKey(def.id()));
  }

  /**
   * Takes the tables to follow, as the cluster listed them at {@code nanos} or later.
   *
   * @param rowCounts by name. They only size indexes and refuse early, so they may be out of date
   */
  void list(List<TableDef> listed, Map<String, Long> rowCounts, long nanos) {
    listedNanos = nanos;
    boolean same = listed.equals(tables().stream().map(table -> table.def).toList());
    if (same && !lacksRows() && isShown()) {
      return;
    }
    Map<Integer, FollowedTable> former = tables;
    tables = new LinkedHashMap<>();
    for (TableDef def : listed) {
      FollowedTable table = former.remove(def.id());
      if (table == null || table.rows.type() != type.forTable(def) || !table.isRead()) {
        table = replacement(table, def, rowCounts.getOrDefault(def.name(), 0L), nanos);
      }
      table.def = def;
      tables.put(def.id(), table);
      highestId = Math.max(highestId, def.id());
    }
    former.values().forEach(table -> table.rows.release());
    listPending = true;
    if (isShown()) {
      hideDropped(listed);
    }
    startThoseThatFit(rowCounts, nanos);
  }

  /** An empty table, which is not read until it is known to fit. */
  private FollowedTable replacement(
      @Nullable FollowedTable former, TableDef def, long rows, long nanos) {
    FollowedTable table =
        new FollowedTable(def, new WeightTable(arena, type.forTable(def), def.dim(), rows), nanos);
    table.lacksRows = true;
    table.snapshotNanos =
        former != null && former.lacksRows ? former.snapshotNanos : nanos - RELOAD_NANOS;
    if (former != null) {
      former.rows.release();
    }
    return table;
  }

  /** A table with no successor goes at once, since those that are loading may need its memory. */
  private void hideDropped(List<TableDef> listed) {
    Set<String> names = listed.stream().map(TableDef::name).collect(toSet());
    show(
        shown().stream()
            .filter(
                table -> tables.containsKey(table.def().id()) || names.contains(table.def().name()))
            .toList());
  }

  private void startThoseThatFit(Map<String, Long> rowCounts, long nanos) {
    neededBytes = arena.used();
    for (FollowedTable table : tables()) {
      long bytes = table.rows.bytesFor(rowCounts.getOrDefault(table.def.name(), 0L));
      neededBytes += table.isWhole() ? 0 : Math.max(0, bytes - table.rows.bytes());
    }
    for (FollowedTable table : tables()) {
      boolean rested = nanos - table.snapshotNanos >= RELOAD_NANOS;
      if (table.lacksRows && rested && neededBytes <= arena.budget()) {
        table.startAgain(nanos);
      }
    }
  }

  /** Says that the cluster had not changed its list by this time. */
  void confirmList(long nanos) {
    listedNanos = nanos;
  }

  /** Call it after each list and each change. */
  void publishIfWhole() {
    if (!tables().stream().allMatch(FollowedTable::isWhole)) {
      return;
    }
    long fresh = listedNanos;
    for (FollowedTable table : tables()) {
      fresh = table.freshNanos - fresh < 0 ? table.freshNanos : fresh;
    }
    if (listPending) {
      listPending = false;
      tables().forEach(table -> table.served = true);
      show(tables().stream().map(table -> new ServedTable(table.def, table.rows)).toList());
    }
    if (isShown()) {
      model.setFreshAsOf(fresh);
    }
  }

  /** They stay valid until this thread publishes others. */
  private List<ServedTable> shown() {
    try (ModelVersion version = model.acquire()) {
      return isShown() ? version.tables() : List.of();
    }
  }

  private void show(List<ServedTable> next) {
    shown().stream()
        .map(ServedTable::def)
        .filter(def -> !tables.containsKey(def.id()))
        .forEach(def -> formerNames.put(def.id(), def.name()));
    while (formerNames.size() > MAX_FORMER_NAMES) {
      formerNames.remove(formerNames.keySet().iterator().next());
    }

    List<TableDef> loading =
        listPending ? tables().stream().map(table -> table.def).toList() : List.of();
    var unserved = new ModelVersion.Unserved(loading, Map.copyOf(formerNames), highestId);
    model.publish(new ModelVersion(identity, next, unserved));
  }

  /** Whether readers see this cluster, and not nothing or an earlier one. */
  boolean isShown() {
    return identity.equals(model.identity());
  }

  /** Whether readers will move to the last list without another. */
  boolean isLoading() {
    return listPending && !lacksRows();
  }

  boolean lacksRows() {
    return tables().stream().anyMatch(table -> table.lacksRows);
  }

  MemoryShortage shortage() {
    return new MemoryShortage(neededBytes, arena.budget(), type);
  }

  /** What has been published stays. */
  @Override
  public void close() {
    tables().forEach(table -> table.rows.release());
    tables.clear();
  }
}
