package io.psnode.launcher.export;

import io.psnode.api.PsException;
import io.psnode.api.internal.TableDef;
import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.client.internal.rows.TableRef;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.shards.storage.Location;
import io.psnode.transport.Calls;
import io.psnode.transport.CheckpointCalls;
import java.io.IOException;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** Writes a table as it is at one instant, whole or as its changes since a checkpoint. */
public final class Exporter {
  private static final int ATTEMPTS = 3;

  private final PsClient ps;
  private final long partBytes;
  private final LongConsumer bytesDone;
  private final Consumer<String> notes;

  public Exporter(PsClient ps, long partBytes, LongConsumer bytesDone, Consumer<String> notes) {
    this.ps = ps;
    this.partBytes = partBytes;
    this.bytesDone = bytesDone;
    this.notes = notes;
  }

  /** A snapshot lives on one primary, so after a failover the export starts again. */
  public ExportManifest export(String name, @Nullable String since, Location folder)
      throws IOException {
    for (int attempt = 1; ; attempt++) {
      try {
        return exportOnce(name, since, folder);
      } catch (PsException.RolledBack restored) {
        throw CommandFailure.failed(name + " was restored during the export; run it again");
      } catch (TableSnapshot.Lost lost) {
        if (attempt == ATTEMPTS) {
          throw CommandFailure.failed(
              lost.getMessage() + ". Lower --part-mib, or raise the servers' -Xmx");
        }
        notes.accept("starting again, as " + lost.getMessage());
      }
    }
  }

  private ExportManifest exportOnce(String name, @Nullable String since, Location folder)
      throws IOException {
    boolean dense =
        Client.of(ps).call(Calls.OPEN, new Calls.Name(name), Calls.Table.class).table().dense();
    TableRef handle = (TableRef) (dense ? ps.tensor(name) : ps.table(name));
    TableDef table = handle.definition();
    if (since != null && !ps.checkpoints().get(since).tables().contains(name)) {
      throw CommandFailure.usage(
          "checkpoint " + since + " has no table " + name + "; export it whole");
    }
    // A dense tensor always goes whole.
    try (var output = new ExportFolder(folder, table, dense ? null : since, partBytes, bytesDone);
        var snapshot = new TableSnapshot(handle)) {
      if (since != null && !dense) {
        return exportChanges(table, since, snapshot, output);
      }
      TableVersion version = Objects.requireNonNull(snapshot.open(null, notes));
      if (dense) {
        try (var blocks = new TensorSpool(table)) {
          snapshot.readInto(blocks);
          output.addTensor(blocks.slices());
        }
      } else {
        snapshot.readInto(output::addRow);
      }
      return output.finish(version, null);
    }
  }

  private ExportManifest exportChanges(
      TableDef table, String since, TableSnapshot snapshot, ExportFolder output)
      throws IOException {
    var request = new CheckpointCalls.TableRequest(since, table.name());
    CheckpointCalls.SavedTable saved =
        Client.of(ps).call(CheckpointCalls.TABLE, request, CheckpointCalls.SavedTable.class);
    if (saved.table().dim() != table.dim()) {
      throw CommandFailure.usage(
          "table %s had dim %d in checkpoint %s, and has %d now; export it whole"
              .formatted(table.name(), saved.table().dim(), since, table.dim()));
    }
    TableVersion after = new TableVersion(saved.clusterId(), saved.table().id(), saved.ticks());
    // A longer life brings back rows that had expired, and no write tells of those.
    boolean sameLife =
        saved.table().lifeCycle().expireAfterSteps() == table.lifeCycle().expireAfterSteps();
    TableVersion version = sameLife ? snapshot.open(after, notes) : null;
    if (version != null) {
      output.addDeleted(snapshot.readInto(output::addRow));
      return output.finish(version, new ExportManifest.Base(after, saved.fingerprint(), null));
    }
    notes.accept(
        "the servers no longer know what has changed since "
            + since
            + ", so every row is compared");
    version = Objects.requireNonNull(snapshot.open(null, notes));
    try (var changed = new ChangedRows(Client.of(ps), since, saved)) {
      snapshot.readInto(changed);
      String digest = changed.writeTo(output);
      return output.finish(version, new ExportManifest.Base(null, saved.fingerprint(), digest));
    }
  }
}
