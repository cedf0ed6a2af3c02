package io.psnode.client.internal.table;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import io.psnode.client.Change;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.client.internal.rows.TableRef;
import java.io.Serializable;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What sparse tables and dense tensors share: a definition, and the client that serves them. */
abstract class TableHandle implements TableRef, Serializable {
  private static final long serialVersionUID = 1;

  private final transient Supplier<TableClient> connector;
  private final transient Supplier<SerializedTable.Origin> origin;
  private transient volatile @Nullable TableClient client;
  private transient volatile TableDef definition;

  /** How many restores the client had made when the definition was fetched. */
  private transient volatile int restores;

  /** Whether the table has gone back by another's doing, and no write has failed for that yet. */
  private final transient AtomicBoolean rolledBack = new AtomicBoolean();

  TableHandle(
      int restores,
      TableDef definition,
      Supplier<TableClient> connector,
      Supplier<SerializedTable.Origin> origin) {
    this.restores = restores;
    this.definition = definition;
    this.connector = connector;
    this.origin = origin;
  }

  /** Throws unless {@code floats} is the right length for this many keys. */
  abstract void checkLength(int keys, int floats);

  final TableClient client() {
    TableClient known = client;
    if (known == null) {
      known = connector.get();
      client = known;
    }
    return known;
  }

  @Override
  public final RowClient calls() {
    return client().rows;
  }

  @Override
  public final TableDef definition() {
    return definition;
  }

  public final Iterable<Change> changes(@Nullable String since) {
    return ChangeStream.untilCaughtUp(this, since);
  }

  public final TableSpec spec() {
    return definition.toSpec();
  }

  @Override
  public final String name() {
    return definition.name();
  }

  @Override
  public final void followOwnRestores(Deadline deadline) {
    if (restores != client().restores.get()) {
      reopen(deadline);
    }
  }

  @Override
  public final void reopen(Deadline deadline) {
    int restoresBefore = client().restores.get();
    TableDef restored = client().reopen(definition, deadline);
    if (restored.dim() != definition.dim() || !restored.shape().equals(definition.shape())) {
      throw ErrorCode.ROLLED_BACK.exception(
          "table '" + name() + "' was restored with another dim or shape; open it again");
    }
    adopt(restored, restoresBefore);
  }

  private synchronized void adopt(TableDef newest, int restoresBefore) {
    // Ids only grow, so a lower one is an answer that another thread's has overtaken.
    if (newest.id() < definition.id()) {
      return;
    } else if (client().hasRestored(newest.name(), restores)) {
      rolledBack.set(false);
    } else if (newest.id() != definition.id()) {
      rolledBack.set(true);
    }
    definition = newest;
    restores = restoresBefore;
  }

  @Override
  public final boolean takeRollback() {
    return rolledBack.get() && rolledBack.getAndSet(false);
  }

  final Object writeReplace() {
    try {
      // The copy would take this client's own restore for another's.
      followOwnRestores(calls().deadline());
    } catch (PsException unreachable) {
      // A closed client's handle can still be serialized, and its copy finds the table by itself.
    }
    return SerializedTable.of(origin.get(), definition);
  }

  @Override
  public final String toString() {
    return spec().toString();
  }
}
