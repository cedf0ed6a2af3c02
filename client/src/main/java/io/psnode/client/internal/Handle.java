package io.psnode.client.internal;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import java.io.Serializable;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What sparse tables and dense tensors share: a definition, and the client that serves them. */
abstract class Handle implements Serializable {
  private static final long serialVersionUID = 1;

  private final transient Supplier<Client> connector;
  private final transient Supplier<ShippedTable.Origin> origin;
  private transient volatile @Nullable Client client;
  private transient volatile TableDef definition;

  /** How many restores the client had made when the definition was fetched. */
  private transient volatile int restores;

  Handle(
      int restores,
      TableDef definition,
      Supplier<Client> connector,
      Supplier<ShippedTable.Origin> origin) {
    this.restores = restores;
    this.definition = definition;
    this.connector = connector;
    this.origin = origin;
  }

  /** Throws unless {@code floats} is the right length for this many keys. */
  abstract void checkLength(int keys, int floats);

  final Client client() {
    Client known = client;
    if (known == null) {
      known = connector.get();
      client = known;
    }
    return known;
  }

  final TableDef definition() {
    return definition;
  }

  public final TableSpec spec() {
    return definition.toSpec();
  }

  public final String name() {
    return definition.name();
  }

  /** A restore gives a table a new id. This client's own restores need not fail a write. */
  final void followOwnRestores(Deadline deadline) {
    if (restores != client().restores.get()) {
      reopen(deadline);
    }
  }

  /** Follows the name to the table that a restore has put in this one's place. */
  final void reopen(Deadline deadline) {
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
    return ShippedTable.of(origin.get(), definition);
  }

  @Override
  public final String toString() {
    return spec().toString();
  }
}
