package io.psnode.launcher.export;

import io.psnode.api.PsException;
import io.psnode.api.internal.TableDef;
import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.client.internal.rows.TableRef;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.shards.storage.Location;
import io.psnode.shards.storage.ParallelRequests;
import io.psnode.transport.Calls;
import io.psnode.transport.CheckpointCalls;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** Writes a table as it is at one instant, whole or as its changes since a checkpoint. */
public final class Exporter {
  private static final int ATTEMPTS = 3;
  private static final long CLEAN_UP_SECONDS = 20;
  private static final long UNWIND_SECONDS = 2;

  private final PsClient ps;
  private final long partBytes;
  private final LongConsumer bytesDone;
  private final Consumer<String> notes;
  private final CompletableFuture<Void> ended = new CompletableFuture<>();
  private volatile boolean stopped;
  private volatile @Nullable ExportFolder current;

  public Exporter(PsClient ps, long partBytes, LongConsumer bytesDone, Consumer<String> notes) {
    this.ps = ps;
    this.partBytes = partBytes;
    this.bytesDone = bytesDone;
    this.notes = notes;
  }

  /** Call it once. */
  public ExportManifest export(String name, @Nullable String since, Location folder)
      throws IOException {
    try {
      return exportWithRetries(name, since, folder);
    } finally {
      ended.complete(null);
    }
  }

  /**
   * Makes the export fail, from any thread, and returns once its files are gone. It removes them
   * itself, since the exporting thread may be waiting for a server that hangs.
   */
  public void stop() {
    stopped = true;
    ExportFolder output = current;
    if (output != null) {
      CompletableFuture.runAsync(
              () -> closeOrThrow(output),
              task -> ParallelRequests.daemons("ps-node-export-stop").newThread(task).start())
          .orTimeout(CLEAN_UP_SECONDS, TimeUnit.SECONDS)
          .exceptionally(
              storeFailed -> {
                notes.accept("the unfinished export could not be removed; a rerun removes it");
                return null;
              })
          .join();
      // Only the exporting thread can free the snapshot on the servers.
      ended.completeOnTimeout(null, UNWIND_SECONDS, TimeUnit.SECONDS).join();
    }
  }

  private static void closeOrThrow(ExportFolder output) {
    try {
      output.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void checkStop() {
    if (stopped) {
      throw CommandFailure.failed("the export was stopped");
    }
  }

  private TableSnapshot.RowSink untilStopped(TableSnapshot.RowSink sink) {
    return (key, values, from) -> {
      checkStop();
      sink.addRow(key, values, from);
    };
  }

  /** A snapshot lives on one primary, so after a failover the export starts again. */
  private ExportManifest exportWithRetries(String name, @Nullable String since, Location folder)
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
    CheckpointCalls.SavedTable saved = since == null ? null : TableLineage.findIn(ps, since, table);
    try (var output =
            new ExportFolder(
                folder,
                table.in(Client.of(ps).namespace()),
                since,
                partBytes,
                bytesDone,
                this::checkStop);
        var snapshot = new TableSnapshot(handle)) {
      current = output;
      output.open(notes);
      // A dense tensor always goes whole.
      if (since != null && saved != null && !dense) {
        return exportChanges(table, since, saved, snapshot, output);
      }
      TableVersion version = Objects.requireNonNull(snapshot.open(null, notes));
      if (dense) {
        try (var blocks = new TensorSpool(table)) {
          snapshot.readInto(untilStopped(blocks));
          output.addTensor(blocks.slices());
        }
      } else {
        snapshot.readInto(untilStopped(output::addRow));
      }
      return output.finish(version, null);
    }
  }

  private ExportManifest exportChanges(
      TableDef table,
      String since,
      CheckpointCalls.SavedTable saved,
      TableSnapshot snapshot,
      ExportFolder output)
      throws IOException {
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
      output.addDeleted(snapshot.readInto(untilStopped(output::addRow)));
      return output.finish(version, new ExportManifest.Base(after, saved.fingerprint(), null));
    }
    notes.accept(
        "the servers no longer know what has changed since "
            + since
            + ", so every row is compared");
    version = Objects.requireNonNull(snapshot.open(null, notes));
    try (var changed = new ChangedRows(Client.of(ps), since, saved)) {
      snapshot.readInto(untilStopped(changed));
      String digest = changed.writeTo(output);
      return output.finish(version, new ExportManifest.Base(null, saved.fingerprint(), digest));
    }
  }
}
