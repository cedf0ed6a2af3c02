package io.psnode.launcher.export;

import io.psnode.api.internal.TableDef;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.shards.storage.Location;
import io.psnode.transport.Json;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * An export being written, one bounded part at a time. So that an export that was cut off cannot be
 * taken for a smaller table, the folder is marked until it is whole, and parts get their real names
 * last where they can be renamed.
 *
 * <p>One thread writes, and any may close. What touches the store is synchronized, so that nothing
 * is written once the folder has been cleared.
 */
final class ExportFolder implements AutoCloseable {
  private static final Pattern PART = Pattern.compile("part-\\d{5,}\\.safetensors(\\.unfinished)?");

  private final Location folder;
  private final TableDef table;
  private final @Nullable String since;
  private final long partBytes;
  private final LongConsumer bytesDone;
  private final Runnable checkStop;
  private final ExportLease lease;
  private final List<ExportManifest.Part> parts = new ArrayList<>();
  private long createdMillis;
  private long[] keys = {};
  private float[] weights = {};
  private long[] deleted = {};
  private int rows;
  private int deletedCount;

  /** Whether the files in the folder are this export's to remove. */
  private boolean unfinished;

  /** It does no I/O. {@code checkStop} throws once the export is to end. */
  ExportFolder(
      Location folder,
      TableDef table,
      @Nullable String since,
      long partBytes,
      LongConsumer bytesDone,
      Runnable checkStop) {
    this.folder = folder;
    this.table = table;
    this.since = since;
    this.partBytes = partBytes;
    this.bytesDone = bytesDone;
    this.checkStop = checkStop;
    this.lease = new ExportLease(folder, ExportLease.EXPIRY, checkStop);
  }

  /** Takes a folder that is new or empty, or holds only what a dead export has left. */
  synchronized void open(Consumer<String> notes) throws IOException {
    checkStop.run();
    if (folder instanceof LocalLocation local && Files.isRegularFile(local.path())) {
      throw CommandFailure.usage(folder + " is a file; --output names a folder");
    }
    folder.createFolder();
    // Once before, so that nothing is written among other files, and once after, since another
    // export may have finished meanwhile.
    holdsLeftovers();
    lease.take(notes);
    boolean leftovers = holdsLeftovers();
    unfinished = true;
    if (leftovers) {
      notes.accept("removing what an export that was cut off has left in " + folder);
      removeFiles();
    } else {
      folder.resolve(ExportManifest.UNFINISHED).create(new byte[0]);
    }
    createdMillis = System.currentTimeMillis();
  }

  /** Refuses a folder with anything else in it, such as a whole export. */
  private boolean holdsLeftovers() throws IOException {
    List<String> names = folder.list().stream().filter(name -> !ExportLease.isLease(name)).toList();
    if (names.isEmpty()) {
      return false;
    } else if (names.contains(ExportManifest.UNFINISHED)
        && names.stream().allMatch(ExportFolder::isOfAnExport)
        && isMarked()) {
      return true;
    }
    throw CommandFailure.usage(folder + " is not empty; export to a new folder");
  }

  private boolean isMarked() throws IOException {
    try {
      return folder.resolve(ExportManifest.UNFINISHED).size() == 0;
    } catch (NoSuchFileException finishedMeanwhile) {
      return false;
    }
  }

  private static boolean isOfAnExport(String name) {
    return PART.matcher(name).matches()
        || name.equals(ExportManifest.FILE)
        || name.equals(ExportManifest.UNFINISHED);
  }

  private void requireOwner() throws IOException {
    checkStop.run();
    if (!lease.isHeld()) {
      throw CommandFailure.failed(
          "another export has taken over " + folder + ", as this one gave no sign of life");
    }
  }

  void addRow(long key, float[] values, int from) throws IOException {
    int dim = table.dim();
    makeRoom(rowBytes());
    if (rows == keys.length) {
      keys = Arrays.copyOf(keys, (int) Math.min(2L * rows, partBytes / rowBytes()) + 1);
      weights = Arrays.copyOf(weights, keys.length * dim);
    }
    System.arraycopy(values, from, weights, rows * dim, dim);
    keys[rows++] = key;
  }

  void addDeleted(Set<Long> gone) throws IOException {
    for (long key : gone) {
      addDeleted(key);
    }
  }

  private void addDeleted(long key) throws IOException {
    makeRoom(Long.BYTES);
    if (deletedCount == deleted.length) {
      deleted = Arrays.copyOf(deleted, 2 * deletedCount + 1);
    }
    deleted[deletedCount++] = key;
  }

  void addTensor(Stream<FloatBuffer> slices) throws IOException {
    write(new SafetensorsWriter().float32("weights", table.shape(), slices));
  }

  private long rowBytes() {
    return Long.BYTES + (long) Float.BYTES * table.dim();
  }

  private void makeRoom(long bytes) throws IOException {
    long held = rows * rowBytes() + (long) Long.BYTES * deletedCount;
    if (held > 0 && held + bytes > partBytes) {
      flush();
    }
  }

  private void flush() throws IOException {
    SafetensorsWriter part = new SafetensorsWriter().int64("keys", keys, rows);
    if (since != null) {
      part.int64("deleted_keys", deleted, deletedCount);
    }
    write(part.float32("weights", List.of((long) rows, (long) table.dim()), weights));
    rows = 0;
    deletedCount = 0;
  }

  private synchronized void write(SafetensorsWriter part) throws IOException {
    requireOwner();
    Location file = unfinished(parts.size());
    String checksum = part.write(file, checkStop);
    parts.add(
        new ExportManifest.Part(nameOf(parts.size()), rows, deletedCount, file.size(), checksum));
    bytesDone.accept(parts.stream().mapToLong(ExportManifest.Part::bytes).sum());
  }

  synchronized ExportManifest finish(TableVersion version, ExportManifest.@Nullable Base base)
      throws IOException {
    if (rows + deletedCount > 0 || parts.isEmpty()) {
      flush();
    }
    var manifest =
        new ExportManifest(
            ExportManifest.FORMAT,
            table.withoutNamespace().withId(0).withImported(null).createdAt(null),
            since,
            parts.stream().mapToLong(ExportManifest.Part::rows).sum(),
            parts.stream().mapToLong(ExportManifest.Part::deletedKeys).sum(),
            List.copyOf(parts),
            version,
            base,
            TableLineage.sourceOf(table),
            createdMillis);
    requireOwner();
    folder.resolve(ExportManifest.FILE).create(Json.write(manifest));
    for (int number = 0; folder.canRename() && number < parts.size(); number++) {
      unfinished(number).renameTo(folder.resolve(nameOf(number)));
    }
    folder.resolve(ExportManifest.UNFINISHED).delete();
    unfinished = false;
    return manifest;
  }

  private static String nameOf(int number) {
    return String.format(Locale.ROOT, "part-%05d.safetensors", number);
  }

  private Location unfinished(int number) {
    return folder.resolve(nameOf(number) + (folder.canRename() ? ".unfinished" : ""));
  }

  private void removeFiles() throws IOException {
    folder.abortUploads(PART.asMatchPredicate());
    for (String name : folder.list()) {
      if (PART.matcher(name).matches()) {
        folder.resolve(name).delete();
      }
    }
    folder.resolve(ExportManifest.FILE).delete();
  }

  /** Removes what an export that failed or was stopped has written, so that it can be run again. */
  @Override
  public synchronized void close() throws IOException {
    try (lease) {
      if (unfinished && lease.isHeld()) {
        removeFiles();
        folder.resolve(ExportManifest.UNFINISHED).delete();
      }
    } finally {
      unfinished = false;
    }
  }
}
