package io.psnode.shards.checkpoint.protocol;

import io.psnode.api.internal.TableDef;
import io.psnode.shards.table.TableRules;
import org.jspecify.annotations.Nullable;

/**
 * Asks for a copy of a live table.
 *
 * @param requestId random and not 0; a repeat is the same job
 * @param optimizer if present, the clone has it in place of the table's, with fresh state
 */
public record CloneRequest(
    long requestId,
    String namespace,
    String table,
    String newNamespace,
    String newName,
    TableDef.@Nullable Rule optimizer) {
  /** What the clone of this table is to be. Refuses an optimizer that cannot exist. */
  public TableDef targetOf(TableDef source, long nowMillis) {
    TableDef target = source.named(newName).in(newNamespace).createdAt(nowMillis);
    return TableRules.normalize(optimizer == null ? target : target.withOptimizer(optimizer));
  }
}
