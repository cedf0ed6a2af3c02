package io.psnode.client.internal.rows;

import io.psnode.api.internal.TableDef;
import io.psnode.client.internal.connection.Deadline;

/** The table that an operation addresses. A restore gives it a new id under the same name. */
public interface TableRef {
  String name();

  TableDef definition();

  /** The row calls of the client that this table belongs to. */
  RowClient calls();

  /**
   * Fetches the definition again if this client has restored or renamed a table since the last
   * time.
   */
  void followOwnRestores(Deadline deadline);

  /** Looks the name up again, to find the table that a restore has put in this one's place. */
  void reopen(Deadline deadline);

  /** True once after a {@link #reopen} has found the table rolled back, and not by this client. */
  boolean takeRollback();
}
