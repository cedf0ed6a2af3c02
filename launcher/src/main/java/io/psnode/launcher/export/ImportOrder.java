package io.psnode.launcher.export;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.TableDef;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import io.psnode.client.internal.rows.TableRef;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.transport.Calls;
import io.psnode.transport.Json;
import io.psnode.transport.Status;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Lets changes onto a table only in order. The table's definition notes which version of the
 * exported table it holds, so the note goes along into its checkpoints and clones.
 */
public final class ImportOrder {
  /**
   * The note, a stored format. While an import runs or after it was cut off, rows are of any
   * version between the two.
   *
   * @param oldest absent if some rows may be missing altogether
   * @param unfinished what such an import builds on, if it is one of changes
   */
  private record Imported(
      @Nullable TableVersion oldest,
      TableVersion newest,
      ExportManifest.@Nullable Base unfinished) {}

  private final Client client;
  private final SparseTable table;
  private final ExportManifest manifest;
  private TableDef definition;

  public ImportOrder(PsClient ps, SparseTable table, ExportManifest manifest) {
    this.client = Client.of(ps);
    this.table = table;
    this.manifest = manifest;
    this.definition = ((TableRef) table).definition();
  }

  /** Refuses changes that would not give the exported table, unless {@code force} is set. */
  public void begin(boolean force) {
    TableVersion version = manifest.version();
    ExportManifest.Base base = manifest.base();
    if (version == null) {
      // An export of the first release does not say where it stands.
      note(null);
    } else if (base == null) {
      note(new Imported(null, version, null));
    } else {
      String text = definition.imported();
      Imported held = text == null ? null : Json.read(Imported.class, text.getBytes(UTF_8));
      String fault = force ? null : faultOf(held, base, version);
      if (fault != null) {
        throw CommandFailure.usage(
            "these changes since %s do not fit table %s: %s. With --force they are imported anyway"
                .formatted(manifest.since(), table.name(), fault));
      }
      boolean known = held != null && held.oldest() != null && version.includes(held.oldest());
      note(new Imported(known ? Objects.requireNonNull(held).oldest() : null, version, base));
    }
  }

  public void end() {
    TableVersion version = manifest.version();
    if (version != null) {
      note(new Imported(version, version, null));
    }
  }

  private @Nullable String faultOf(
      @Nullable Imported held, ExportManifest.Base base, TableVersion version) {
    boolean related = held != null && held.newest().sharesHistoryWith(version);
    if (held != null && related) {
      TableVersion oldest = held.oldest();
      if (!version.includes(held.newest())) {
        return "it already has a later export";
      }
      boolean repeated =
          version.equals(oldest)
              || (version.equals(held.newest()) && base.equals(held.unfinished()));
      if (repeated
          || (oldest != null && base.version() != null && oldest.includes(base.version()))) {
        return null;
      }
    }
    if (isTheCheckpoint(base)) {
      return null;
    } else if (held != null && !held.newest().equals(held.oldest())) {
      return "its last import was cut off, so run that one again first";
    } else if (base.version() == null) {
      return "they come from a comparison with that checkpoint, and it has other rows. Drop it, and"
          + " import a whole export";
    }
    return related
        ? "it has an export from before that checkpoint, so import the changes in between first"
        : "it holds no export of the table that they come from, or that one was restored since."
            + " Drop it, and import a whole export";
  }

  /** Whether the table was restored from that checkpoint and not written since, or has its rows. */
  private boolean isTheCheckpoint(ExportManifest.Base base) {
    if (base.digest() != null) {
      return base.digest().equals(ChangedRows.digestOf(table));
    }
    Status status = client.call(Calls.STATUS, new Calls.StatusRequest(false), Status.class);
    return status.tables().stream()
        .anyMatch(
            one ->
                one.name().equals(table.name())
                    && one.namespace().equals(client.namespace())
                    && one.fingerprint().equals(base.fingerprint()));
  }

  /** Fails if another import has changed the note meanwhile. */
  private void note(@Nullable Imported imported) {
    String text = imported == null ? null : new String(Json.write(imported), UTF_8);
    var request = new Calls.NoteImport(definition.id(), definition.imported(), text);
    definition = client.call(Calls.NOTE_IMPORT, request, Calls.Table.class).table();
  }
}
