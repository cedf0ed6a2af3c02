package io.psnode.shards.state;

import io.psnode.api.internal.TableDef;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.IntSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The cluster's tables.
 *
 * @param revision grows with every change
 * @param staged tables that a restore is filling, which clients cannot see
 * @param rolledBack the ids of the tables that were replaced most recently
 * @param renumbered the present id of each table that had another before writes were lost
 * @param losses how often acknowledged writes may have been lost
 * @param freed the ids of tables whose rows were freed for a restore that must now finish. They
 *     keep their names until it has, and calls on them wait
 * @param reservedBytes while tables are freed, what that restore needs for a copy of each shard
 */
public record Catalog(
    long revision,
    List<TableDef> tables,
    List<TableDef> staged,
    List<Integer> rolledBack,
    Map<Integer, Integer> renumbered,
    int losses,
    List<Integer> freed,
    List<Long> reservedBytes) {
  public static final Catalog EMPTY =
      new Catalog(0, List.of(), List.of(), List.of(), Map.of(), 0, List.of(), List.of());

  private static final int ROLLED_BACK_KEPT = 8_192;

  public @Nullable TableDef named(String name) {
    return tables.stream().filter(table -> table.name().equals(name)).findAny().orElse(null);
  }

  /** What shards hold. */
  public List<TableDef> stored() {
    Set<Integer> absent = Set.copyOf(freed);
    return Stream.concat(
            tables.stream().filter(table -> !absent.contains(table.id())), staged.stream())
        .toList();
  }

  public List<Integer> stagedIds() {
    return staged.stream().map(TableDef::id).toList();
  }

  public Catalog withTables(List<TableDef> newTables) {
    List<Integer> stillFreed =
        newTables.stream().map(TableDef::id).filter(freed::contains).toList();
    return new Catalog(
        revision + 1,
        List.copyOf(newTables),
        staged,
        rolledBack,
        renumbered,
        losses,
        stillFreed,
        stillFreed.isEmpty() ? List.of() : reservedBytes);
  }

  public Catalog withStaged(List<TableDef> newStaged) {
    return new Catalog(
        revision + 1,
        tables,
        List.copyOf(newStaged),
        rolledBack,
        renumbered,
        losses,
        freed,
        reservedBytes);
  }

  /** The tables that have the names of these. */
  public List<TableDef> replacedBy(List<TableDef> others) {
    Set<String> names = others.stream().map(TableDef::name).collect(Collectors.toSet());
    return tables.stream().filter(table -> names.contains(table.name())).toList();
  }

  /** Frees the rows of the tables that the staged ones will replace. */
  public Catalog withReplacedFreed(List<Long> shardBytes) {
    List<Integer> ids = replacedBy(staged).stream().map(TableDef::id).toList();
    return new Catalog(
        revision + 1, tables, staged, rolledBack, renumbered, losses, ids, List.copyOf(shardBytes));
  }

  /** Removes every table, so that calls from before fail as rolled back. */
  public Catalog withAllRolledBack() {
    return replacing(tables, List.of());
  }

  /** Ends a restore: the staged tables take the place of those with their names. */
  public Catalog withStagedPublished() {
    return replacing(replacedBy(staged), staged);
  }

  private Catalog replacing(List<TableDef> old, List<TableDef> fresh) {
    Set<Integer> gone = old.stream().map(TableDef::id).collect(Collectors.toSet());
    Stream<TableDef> kept = tables.stream().filter(table -> !gone.contains(table.id()));
    return new Catalog(
        revision + 1,
        Stream.concat(kept, fresh.stream()).toList(),
        List.of(),
        Stream.concat(old.stream().map(TableDef::id), rolledBack.stream())
            .limit(ROLLED_BACK_KEPT)
            .toList(),
        renumbered,
        losses,
        List.of(),
        List.of());
  }

  /**
   * The table that has the rows which were once under this id; null if they kept it, or are gone.
   */
  public @Nullable TableDef successorOf(int formerId) {
    Integer id = renumbered.get(formerId);
    return id == null
        ? null
        : tables.stream().filter(table -> table.id() == id).findAny().orElse(null);
  }

  /**
   * Tells every client that acknowledged writes may be lost, as a restore does: the tables from
   * {@code firstId} on get new ids, so that the next write under an old one fails as rolled back.
   * They keep their rows. Staged tables start again empty, and freed ones have nothing to lose.
   */
  public Catalog afterLoss(int firstId, IntSupplier ids) {
    Map<Integer, Integer> newIds = new TreeMap<>();
    List<TableDef> newTables = new ArrayList<>();
    for (TableDef table : tables) {
      if (table.id() >= firstId && !freed.contains(table.id())) {
        newIds.put(table.id(), ids.getAsInt());
      }
      newTables.add(table.withId(newIds.getOrDefault(table.id(), table.id())));
    }
    Map<Integer, Integer> successors = new TreeMap<>(newIds);
    renumbered.forEach(
        (former, id) -> {
          if (successorOf(former) != null) {
            successors.put(former, newIds.getOrDefault(id, id));
          }
        });
    return new Catalog(
        revision + 1,
        List.copyOf(newTables),
        staged.stream().map(table -> table.withId(ids.getAsInt())).toList(),
        Stream.concat(newIds.keySet().stream(), rolledBack.stream())
            .limit(ROLLED_BACK_KEPT)
            .toList(),
        Map.copyOf(successors),
        losses + 1,
        freed,
        reservedBytes);
  }
}
