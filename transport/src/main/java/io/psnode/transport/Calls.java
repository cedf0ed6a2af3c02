package io.psnode.transport;

import io.psnode.api.internal.TableDef;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The methods of CALL frames about the cluster and its tables, with their JSON. */
public final class Calls {
  /** {@link None} to {@link None}; the node answers by itself. */
  public static final String PING = "ping";

  /** {@link LayoutRequest} to a {@code Layout}; the node answers by itself. */
  public static final String LAYOUT = "layout";

  /** {@link StatusRequest} to {@link Status}. */
  public static final String STATUS = "status";

  /** A {@link TableDef} to {@link Table}. */
  public static final String DECLARE = "table.declare";

  /** {@link Name} to {@link Table}. */
  public static final String OPEN = "table.open";

  /** A {@link TableDef} to {@link Table}. */
  public static final String ALTER = "table.alter";

  /** {@link Rename} to {@link Table}. */
  public static final String RENAME = "table.rename";

  /** {@link None} to {@link Tables}. */
  public static final String LIST = "table.list";

  /** {@link Drop} to {@link Version}. */
  public static final String DROP = "table.drop";

  /** {@link NoteImport} to {@link Table}. */
  public static final String NOTE_IMPORT = "table.note_import";

  private Calls() {}

  public record None() {}

  /** The body of an ERROR frame. */
  public record Failure(String code, String message) {}

  /** Holds the answer for up to a second, until the node knows {@code awaitVersion}. */
  public record LayoutRequest(long awaitVersion) {}

  public record Name(String name) {}

  /** The request of {@link #OPEN} from a handle, whose table may have been renamed. */
  public record Reopen(String name, int id) {}

  /** With the id, so that a repeat cannot rename a new table of the same name. */
  public record Rename(int id, String name, String newName) {}

  /** By id, so that a repeated drop cannot hit a new table of the same name. */
  public record Drop(int id) {}

  /** Sets a table's {@code imported} to {@code note}, if it is that or {@code former}. */
  public record NoteImport(int id, @Nullable String former, @Nullable String note) {}

  /** The layout version that holds a decision. */
  public record Version(long version) {}

  public record Table(long version, TableDef table, boolean created, List<String> warnings) {}

  public record Tables(long version, List<TableDef> tables) {}

  public record StatusRequest(boolean digest) {}
}
