package io.psnode.shards.checkpoint.protocol;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.catalog.Tables;
import io.psnode.shards.state.Catalog;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Asks for a restore.
 *
 * @param requestId random and not 0; a repeat is the same job
 * @param name absent for the latest checkpoint of all tables
 * @param tables as the checkpoint names them; empty for all
 * @param rename the names that some of {@code tables} get, which no live table may have
 */
public record RestoreRequest(
    long requestId,
    String namespace,
    @Nullable String name,
    List<String> tables,
    Map<String, String> rename) {
  /** A data folder may hold an unfinished request from before there were namespaces. */
  public RestoreRequest {
    namespace = Namespaces.orDefault(namespace);
    rename = Objects.requireNonNullElse(rename, Map.of());
  }

  public RestoreRequest(
      long requestId, String namespace, @Nullable String name, List<String> tables) {
    this(requestId, namespace, name, tables, Map.of());
  }

  /** Without {@code tables}, it restores only the renamed ones, and so leaves live tables alone. */
  public static RestoreRequest renaming(
      long requestId,
      String namespace,
      @Nullable String name,
      List<String> tables,
      Map<String, String> rename) {
    if (rename.isEmpty()) {
      throw ErrorCode.INVALID.refusal("rename is empty; name some tables, or leave it out");
    }
    List<String> picked = tables.isEmpty() ? rename.keySet().stream().sorted().toList() : tables;
    rename.forEach(
        (old, fresh) -> {
          Limits.checkName("table", fresh);
          if (!picked.contains(old)) {
            throw ErrorCode.INVALID.refusal(
                "'" + old + "' is to be renamed, but is not among the tables to restore");
          }
        });
    Set<String> taken = new HashSet<>();
    for (String table : picked) {
      String target = rename.getOrDefault(table, table);
      if (!taken.add(target)) {
        throw ErrorCode.INVALID.refusal("two tables would be restored as '" + target + "'");
      }
    }
    return new RestoreRequest(requestId, namespace, name, picked, rename);
  }

  /** What a saved table becomes in the cluster. Under another name it is a new table. */
  public TableDef targetOf(TableDef saved, long nowMillis) {
    String target = rename.getOrDefault(saved.name(), saved.name());
    // Each gets a time of its own, by which retention tells tables apart.
    long created = nowMillis + tables.indexOf(saved.name());
    return (target.equals(saved.name()) ? saved : saved.named(target).createdAt(created))
        .in(namespace);
  }

  /** Refuses to replace a live table with a renamed one, as a slip would then cost a model. */
  public void requireNewNamesFree(Catalog catalog, List<TableDef> targets) {
    for (TableDef target : targets) {
      if (rename.containsValue(target.name())) {
        Tables.requireFree(catalog, target);
      }
    }
  }
}
