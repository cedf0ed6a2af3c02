package io.psnode.client.internal.table;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.client.internal.rows.TableRef;
import java.io.Serializable;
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

  private TableClient client() {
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
    TableDef restored = client().open(name(), deadline);
    if (restored.dim() != definition.dim() || !restored.shape().equals(definition.shape())) {
      throw ErrorCode.ROLLED_BACK.exception(
          "table '" + name() + "' was restored with another dim or shape; open it again");
    }
    definition = restored;
    restores = restoresBefore;
  }

  final Object writeReplace() {
    return SerializedTable.of(origin.get(), definition);
  }

  @Override
  public final String toString() {
    return spec().toString();
  }
}
