package io.psnode.shards.state;

import io.psnode.api.internal.TableDef;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The cluster's tables.
 *
 * @param revision grows with every change
 * @param staged tables that a restore is filling, which clients cannot see
 * @param rolledBack the ids of the tables that restores replaced most recently
 */
public record Catalog(
    long revision, List<TableDef> tables, List<TableDef> staged, List<Integer> rolledBack) {
  public static final Catalog EMPTY = new Catalog(0, List.of(), List.of(), List.of());

  private static final int ROLLED_BACK_KEPT = 8_192;

  public @Nullable TableDef named(String name) {
    return tables.stream().filter(table -> table.name().equals(name)).findAny().orElse(null);
  }

  /** What shards hold. */
  public List<TableDef> stored() {
    return Stream.concat(tables.stream(), staged.stream()).toList();
  }

  public Catalog withTables(List<TableDef> newTables) {
    return new Catalog(revision + 1, List.copyOf(newTables), staged, rolledBack);
  }

  public Catalog withStaged(List<TableDef> newStaged) {
    return new Catalog(revision + 1, tables, List.copyOf(newStaged), rolledBack);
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
        Stream.concat(replaced, rolledBack.stream()).limit(ROLLED_BACK_KEPT).toList());
  }
}
