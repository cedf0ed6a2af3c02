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

  Handle(TableDef definition, Supplier<Client> connector, Supplier<ShippedTable.Origin> origin) {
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

  /** Follows the name to the table that a restore has put in this one's place. */
  final void reopen(Deadline deadline) {
    TableDef restored = client().open(name(), deadline);
    if (restored.dim() != definition.dim() || !restored.shape().equals(definition.shape())) {
      throw ErrorCode.ROLLED_BACK.exception(
          "table '" + name() + "' was restored with another dim or shape; open it again");
    }
    definition = restored;
  }

  final Object writeReplace() {
    return ShippedTable.of(origin.get(), definition);
  }

  @Override
  public final String toString() {
    return spec().toString();
  }
}
