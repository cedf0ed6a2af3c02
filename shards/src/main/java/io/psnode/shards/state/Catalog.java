package io.psnode.shards.state;

import io.psnode.api.internal.TableDef;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntSupplier;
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
 */
public record Catalog(
    long revision,
    List<TableDef> tables,
    List<TableDef> staged,
    List<Integer> rolledBack,
    Map<Integer, Integer> renumbered,
    int losses) {
  public static final Catalog EMPTY = new Catalog(0, List.of(), List.of(), List.of(), Map.of(), 0);

  private static final int ROLLED_BACK_KEPT = 8_192;

  public @Nullable TableDef named(String name) {
    return tables.stream().filter(table -> table.name().equals(name)).findAny().orElse(null);
  }

  /** What shards hold. */
  public List<TableDef> stored() {
    return Stream.concat(tables.stream(), staged.stream()).toList();
  }

  public Catalog withTables(List<TableDef> newTables) {
    return new Catalog(
        revision + 1, List.copyOf(newTables), staged, rolledBack, renumbered, losses);
  }

  public Catalog withStaged(List<TableDef> newStaged) {
    return new Catalog(
        revision + 1, tables, List.copyOf(newStaged), rolledBack, renumbered, losses);
  }

  /** Ends a restore: the staged tables take the place of those with their names. */
  public Catalog withStagedPublished() {
    List<String> names = staged.stream().map(TableDef::name).toList();
    Stream<TableDef> kept = tables.stream().filter(table -> !names.contains(table.name()));
    Stream<Integer> replaced =
        tables.stream().filter(table -> names.contains(table.name())).map(TableDef::id);
    return new Catalog(
        revision + 1,
        Stream.concat(kept, staged.stream()).toList(),
        List.of(),
        Stream.concat(replaced, rolledBack.stream()).limit(ROLLED_BACK_KEPT).toList(),
        renumbered,
        losses);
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
   * They keep their rows. Staged tables start again empty.
   */
  public Catalog afterLoss(int firstId, IntSupplier ids) {
    Map<Integer, Integer> newIds = new TreeMap<>();
    List<TableDef> newTables = new ArrayList<>();
    for (TableDef table : tables) {
      if (table.id() >= firstId) {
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
        losses + 1);
  }
}
