package io.psnode.shards.state;

import io.psnode.api.internal.TableDef;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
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
 * @param replacements for renamed tables that a restore has replaced, the id of the table that is
 *     now in each one's place. A client's handle may know only a name that the table had before
 */
public record Catalog(
    long revision,
    List<TableDef> tables,
    List<TableDef> staged,
    List<Integer> rolledBack,
    Map<Integer, Integer> renumbered,
    int losses,
    List<Integer> freed,
    List<Long> reservedBytes,
    Map<Integer, Integer> replacements) {
  public static final Catalog EMPTY =
      new Catalog(0, List.of(), List.of(), List.of(), Map.of(), 0, List.of(), List.of(), Map.of());

  private static final int ROLLED_BACK_KEPT = 8_192;

  /** Data folders hold catalogs from before there were {@code replacements}. */
  public Catalog {
    replacements = Objects.requireNonNullElse(replacements, Map.of());
  }

  public @Nullable TableDef named(String namespace, String name) {
    return tables.stream()
        .filter(table -> table.name().equals(name) && table.namespace().equals(namespace))
        .findAny()
        .orElse(null);
  }

  public List<TableDef> tablesIn(String namespace) {
    return tables.stream().filter(table -> table.namespace().equals(namespace)).toList();
  }

  public @Nullable TableDef withId(int id) {
    return tables.stream().filter(table -> table.id() == id).findAny().orElse(null);
  }

  /** The table that had this id, or that has taken the place of a renamed one that had it. */
  public @Nullable TableDef inPlaceOf(int id) {
    int kept = renumbered.getOrDefault(id, id);
    return withId(replacements.getOrDefault(id, replacements.getOrDefault(kept, kept)));
  }

  /** Whether calls on some of this namespace's tables wait for a restore. */
  public boolean hasFreedIn(String namespace) {
    return tablesIn(namespace).stream().anyMatch(table -> freed.contains(table.id()));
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
        stillFreed.isEmpty() ? List.of() : reservedBytes,
        replacements);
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
        reservedBytes,
        replacements);
  }

  /** The tables that have the names and namespaces of these. */
  public List<TableDef> replacedBy(List<TableDef> others) {
    Set<List<String>> names = others.stream().map(Catalog::fullName).collect(Collectors.toSet());
    return tables.stream().filter(table -> names.contains(fullName(table))).toList();
  }

  private static List<String> fullName(TableDef table) {
    return List.of(table.namespace(), table.name());
  }

  /** Frees the rows of the tables that the staged ones will replace. */
  public Catalog withReplacedFreed(List<Long> shardBytes) {
    List<Integer> ids = replacedBy(staged).stream().map(TableDef::id).toList();
    return new Catalog(
        revision + 1,
        tables,
        staged,
        rolledBack,
        renumbered,
        losses,
        ids,
        List.copyOf(shardBytes),
        replacements);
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
        List.of(),
        replacementsAfter(old, fresh));
  }

  private Map<Integer, Integer> replacementsAfter(List<TableDef> old, List<TableDef> fresh) {
    Map<List<String>, Integer> freshIds =
        fresh.stream().collect(Collectors.toMap(Catalog::fullName, TableDef::id));
    Map<Integer, Integer> newIds = new TreeMap<>();
    old.forEach(table -> newIds.put(table.id(), freshIds.getOrDefault(fullName(table), 0)));
    Map<Integer, Integer> after = replacementsUnder(newIds);
    for (TableDef table : old) {
      if (table.origin() != null) {
        after.put(table.id(), freshIds.getOrDefault(fullName(table), 0));
      }
    }
    return Map.copyOf(after);
  }

  /** Leaves out those of tables that are gone, and those that no client is told of any more. */
  private Map<Integer, Integer> replacementsUnder(Map<Integer, Integer> newIds) {
    Set<Integer> live = tables.stream().map(TableDef::id).collect(Collectors.toSet());
    Set<Integer> told = Set.copyOf(rolledBack);
    Map<Integer, Integer> after = new TreeMap<>();
    replacements.forEach(
        (former, id) -> {
          if (live.contains(id) && told.contains(former)) {
            after.put(former, newIds.getOrDefault(id, id));
          }
        });
    return after;
  }

  /**
   * The table that has the rows which were once under this id; null if they kept it, or are gone.
   */
  public @Nullable TableDef successorOf(int formerId) {
    Integer id = renumbered.get(formerId);
    return id == null ? null : withId(id);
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
      // The lost writes may have been an import's.
      newTables.add(
          newIds.containsKey(table.id())
              ? table.withId(newIds.get(table.id())).withImported(null)
              : table);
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
        reservedBytes,
        Map.copyOf(replacementsUnder(newIds)));
  }
}
