package io.psnode.transport;

import io.psnode.api.internal.TableDef;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The methods of CALL frames that look into and copy tables, and manage whole namespaces. */
public final class NamespaceCalls {
  /** {@link Clone} to {@link CheckpointCalls.Progress}. */
  public static final String CLONE = "table.clone";

  /** {@link RowRequest} to {@link Row}. */
  public static final String ROW = "table.row";

  /** {@link Calls.None} to {@link Listing}. */
  public static final String LIST = "namespace.list";

  /** {@link Drop} to {@link CheckpointCalls.Progress}. */
  public static final String DROP = "namespace.drop";

  private NamespaceCalls() {}

  /**
   * Asks for a clone, and again for its progress.
   *
   * @param requestId random and not 0; a repeat with the same id is the same job
   * @param toNamespace absent for the caller's own
   * @param optimizer absent for the table's own, with its state
   */
  public record Clone(
      long requestId,
      String name,
      String newName,
      @Nullable String toNamespace,
      TableDef.@Nullable Rule optimizer) {}

  /** Like {@link Clone}. */
  public record Drop(long requestId, String namespace) {}

  /** {@code version} is one that has the table with this id. */
  public record RowRequest(long version, int table, long key) {}

  /** A key without a row has its initial weights, and no state. */
  public record Row(boolean found, List<Float> weights, Map<String, List<Float>> state) {}

  /** In the order of their names. */
  public record Listing(List<Size> namespaces) {}

  /** {@code bytes} is the memory of one copy of its tables. */
  public record Size(
      String name, int tables, long rows, long bytes, int checkpoints, long checkpointBytes) {}
}
