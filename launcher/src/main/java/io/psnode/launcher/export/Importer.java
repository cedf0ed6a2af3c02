package io.psnode.launcher.export;

import io.psnode.api.internal.TableDef;
import io.psnode.client.DenseTensor;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.rows.TableRef;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Loads a folder into a table, and keeps the table's {@link ImportNote}: it is set before the first
 * write, so that an import that is cut off shows, and again after the last.
 */
public final class Importer {
  private static final Duration STATUS_PAUSE = Duration.ofMillis(100);

  private final PsClient ps;
  private final ImportFolder input;
  private final boolean force;
  private final boolean replace;
  private final LongConsumer bytesDone;
  private final Consumer<String> notes;

  /**
   * Makes one for a folder.
   *
   * @param force changes are imported even if they do not fit
   * @param replace rows that the folder lacks are deleted
   */
  public Importer(
      PsClient ps,
      ImportFolder input,
      boolean force,
      boolean replace,
      LongConsumer bytesDone,
      Consumer<String> notes) {
    this.ps = ps;
    this.input = input;
    this.force = force;
    this.replace = replace;
    this.bytesDone = bytesDone;
    this.notes = notes;
  }

  /** Every export of a tensor is whole, so it needs no earlier one, and may only be too old. */
  public void load(DenseTensor tensor) throws IOException {
    TableDef definition = ((TableRef) tensor).definition();
    ExportManifest export = input.manifest;
    TableVersion version = export == null ? null : export.version();
    if (export == null || version == null) {
      note(definition, null);
    } else {
      ImportNote held = ImportNote.of(definition);
      if (!force && export.since() != null && held != null && held.isLaterThan(export)) {
        throw refusal(export, "tensor " + tensor.name(), ImportOrder.OUTDATED);
      }
      note(
          definition,
          new ImportNote(
              null, version, null, export.source(), export.createdMillis(), false, false, null));
    }
    input.loadInto(new TensorSlices(ps, tensor, bytesDone));
  }

  /** Returns how many keys it deleted. */
  public long load(SparseTable table) throws IOException {
    TableDef definition = ((TableRef) table).definition();
    ExportManifest export = input.manifest;
    TableVersion version = export == null ? null : export.version();
    if (export == null || version == null) {
      // A user's own files, and exports of the first release, do not say where they stand.
      note(definition, null);
      return loadRows(table);
    }
    var order =
        new ImportOrder(
            table, ImportNote.of(definition), statusOf(table).fingerprint(), export, version);
    ExportManifest.Base base = export.base();
    String fault = base == null ? null : order.faultOf(base);
    if (fault != null && !force) {
      throw refusal(export, "table " + table.name(), fault);
    }
    var running =
        new ImportNote(
            base == null || fault != null ? null : order.oldest(),
            version,
            base,
            export.source(),
            export.createdMillis(),
            fault != null && !order.isCopy(),
            fault != null,
            null);
    definition = note(definition, running);
    long deleted = loadRows(table);
    Status.Table loaded = statusOf(table);
    boolean otherRows = base == null && loaded.rows() > input.rows;
    note(definition, running.ended(otherRows, loaded.fingerprint()));
    if (otherRows) {
      notes.accept(
          "table "
              + table.name()
              + " keeps rows that the export lacks, so it is no copy, and later changes will not fit it. --replace deletes them");
    }
    return deleted;
  }

  /** Deletes first, which makes room for the rows. */
  private long loadRows(SparseTable table) throws IOException {
    long deleted = replace ? new OtherRows(input, table).delete() : input.deletedKeys;
    input.loadInto(table, bytesDone);
    return deleted;
  }

  private static CommandFailure refusal(ExportManifest export, String target, String fault) {
    return CommandFailure.usage(
        "these changes since %s do not fit %s: %s. With --force they are imported anyway"
            .formatted(export.since(), target, fault));
  }

  /** Waits out a failover or a move, during which a status misses a shard or counts one twice. */
  private Status.Table statusOf(SparseTable table) {
    Client client = Client.of(ps);
    Deadline deadline = ((TableRef) table).calls().deadline();
    // Any node answers a status, also one that has yet to hear of this table.
    long version = client.call(Calls.LIST, new Calls.None(), Calls.Tables.class).version();
    do {
      Status status = client.call(Calls.STATUS, new Calls.StatusRequest(false), Status.class);
      for (Status.Table one : status.tables()) {
        if (status.version() >= version
            && !status.partial()
            && one.name().equals(table.name())
            && one.namespace().equals(client.namespace())) {
          return one;
        }
      }
      LockSupport.parkNanos(STATUS_PAUSE.toNanos());
    } while (deadline.remainingNanos(System.nanoTime()) > 0);
    throw CommandFailure.failed(
        "not every shard has told the state of table "
            + table.name()
            + "; see status, and run the import again");
  }

  /** Fails if another import has changed the note meanwhile. */
  private TableDef note(TableDef table, @Nullable ImportNote note) {
    if (note == null && table.imported() == null) {
      return table;
    }
    var request =
        new Calls.NoteImport(table.id(), table.imported(), note == null ? null : note.text());
    return Client.of(ps).call(Calls.NOTE_IMPORT, request, Calls.Table.class).table();
  }
}
