package io.psnode.launcher.export;

import io.psnode.api.internal.TableDef;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.shards.storage.Location;
import io.psnode.transport.Json;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * An export being written, one bounded part at a time. So that an export that was cut off cannot be
 * taken for a smaller table, the folder is marked until it is whole, and parts get their real names
 * last where they can be renamed.
 */
public final class ExportFolder implements AutoCloseable {

  private final Location folder;
  private final TableDef table;
  private final @Nullable String since;
  private final long partBytes;
  private final LongConsumer bytesDone;
  private final List<ExportManifest.Part> parts = new ArrayList<>();
  private long[] keys = {};
  private float[] weights = {};
  private long[] deleted = {};
  private int rows;
  private int deletedCount;
  private boolean finished;

  public ExportFolder(
      Location folder,
      TableDef table,
      @Nullable String since,
      long partBytes,
      LongConsumer bytesDone)
      throws IOException {
    this.folder = folder;
    this.table = table;
    this.since = since;
    this.partBytes = partBytes;
    this.bytesDone = bytesDone;
    if (folder instanceof LocalLocation local && Files.isRegularFile(local.path())) {
      throw CommandFailure.usage(folder + " is a file; --output names a folder");
    }
    folder.createFolder();
    if (!folder.list().isEmpty()) {
      throw CommandFailure.usage(folder + " is not empty; export to a new folder");
    }
    folder.resolve(ExportManifest.UNFINISHED).create(new byte[0]);
  }

  public void addRow(long key, float[] values, int from) throws IOException {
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

  public void addTensor(Stream<FloatBuffer> slices) throws IOException {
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

  private void write(SafetensorsWriter part) throws IOException {
    Location file = unfinished(parts.size());
    String checksum = part.write(file);
    parts.add(
        new ExportManifest.Part(nameOf(parts.size()), rows, deletedCount, file.size(), checksum));
    bytesDone.accept(parts.stream().mapToLong(ExportManifest.Part::bytes).sum());
  }

  ExportManifest finish(TableVersion version, ExportManifest.@Nullable Base base)
      throws IOException {
    if (rows + deletedCount > 0 || parts.isEmpty()) {
      flush();
    }
    var manifest =
        new ExportManifest(
            ExportManifest.FORMAT,
            table.withId(0).withImported(null).createdAt(null),
            since,
            parts.stream().mapToLong(ExportManifest.Part::rows).sum(),
            parts.stream().mapToLong(ExportManifest.Part::deletedKeys).sum(),
            List.copyOf(parts),
            version,
            base);
    folder.resolve(ExportManifest.FILE).create(Json.write(manifest));
    for (int number = 0; folder.canRename() && number < parts.size(); number++) {
      unfinished(number).renameTo(folder.resolve(nameOf(number)));
    }
    folder.resolve(ExportManifest.UNFINISHED).delete();
    finished = true;
    return manifest;
  }

  private static String nameOf(int number) {
    return String.format(Locale.ROOT, "part-%05d.safetensors", number);
  }

  private Location unfinished(int number) {
    return folder.resolve(nameOf(number) + (folder.canRename() ? ".unfinished" : ""));
  }

  /** Removes what a failed export wrote, so that it can be run again. */
  @Override
  public void close() throws IOException {
    if (finished) {
      return;
    }
    for (int number = 0; number <= parts.size(); number++) {
      unfinished(number).delete();
      folder.resolve(nameOf(number)).delete();
    }
    folder.resolve(ExportManifest.FILE).delete();
    folder.resolve(ExportManifest.UNFINISHED).delete();
  }
}
