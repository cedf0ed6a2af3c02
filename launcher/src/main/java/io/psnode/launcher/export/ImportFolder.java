package io.psnode.launcher.export;

import io.psnode.api.PsException;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.client.SparseTable;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.shards.storage.Location;
import io.psnode.shards.table.TableRules;
import io.psnode.transport.Json;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.LongConsumer;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A folder of safetensors parts that has been checked from end to end, so that a fault in its last
 * part cannot leave a table half imported.
 */
public final class ImportFolder {
  private static final int BATCH_FLOATS = 1 << 20;
  private static final int BATCH_KEYS = 1 << 16;
  private static final long MAX_MANIFEST_BYTES = 16 << 20;

  /** The shape of a dense tensor, or else the dim of a table. */
  public record Form(List<Long> shape, int dim) {
    public static Form of(TableDef table) {
      return new Form(table.shape(), table.dim());
    }

    @Override
    public String toString() {
      return shape.isEmpty() ? "rows of dim " + dim : "a dense tensor of shape " + shape;
    }
  }

  private record Versioned(int format) {}

  public final @Nullable ExportManifest manifest;
  public final Form form;
  public long rows;
  public long deletedKeys;

  private final List<Location> parts;

  public ImportFolder(Location folder) throws IOException {
    if (folder instanceof LocalLocation local && !Files.isDirectory(local.path())) {
      throw CommandFailure.usage(folder + " is no folder; --input names the folder of an export");
    }
    List<String> names = folder.list();
    if (names.contains(ExportManifest.UNFINISHED)) {
      throw CommandFailure.usage(folder + " holds an export that is still running, or was cut off");
    }
    manifest =
        names.contains(ExportManifest.FILE)
            ? readManifest(folder.resolve(ExportManifest.FILE))
            : null;
    parts = manifest == null ? findParts(folder, names) : listedParts(folder, manifest);
    if (parts.isEmpty()) {
      throw CommandFailure.usage(folder + " holds no .safetensors files");
    }
    try (SafetensorsFile first = SafetensorsFile.open(parts.get(0))) {
      form = manifest == null ? formOf(first) : Form.of(manifest.table());
    }
    if (!form.shape().isEmpty() && parts.size() > 1) {
      throw CommandFailure.usage(
          folder + " has several parts, but " + parts.get(0) + " has no tensor called keys");
    }
    for (int number = 0; number < parts.size(); number++) {
      try (SafetensorsFile part = SafetensorsFile.open(parts.get(number))) {
        check(part, manifest == null ? null : manifest.parts().get(number));
      }
    }
  }

  private static ExportManifest readManifest(Location file) throws IOException {

    try {
      Limits.checkRange("its size", file.size(), 0, MAX_MANIFEST_BYTES);
      byte[] json = file.read();
      int format = Json.read(Versioned.class, json).format();
      if (format != ExportManifest.FORMAT) {
        throw CommandFailure.usage(
            file
                + (format == 0
                    ? " is not the manifest of an export"
                    : " has format " + format + ", which needs a newer release"));
      }
      ExportManifest manifest = Json.read(ExportManifest.class, json);
      TableRules.normalize(manifest.table());
      return manifest;
    } catch (Refusal | PsException.Invalid wrong) {
      throw CommandFailure.usage(file + ": " + wrong.getMessage());
    }
  }

  private static List<Location> findParts(Location folder, List<String> names) {
    // Skip hidden files: macOS may put a "._" file of metadata beside each file that it copies.
    return names.stream()
        .filter(name -> name.matches("(?i)[^.].*\\.safetensors"))
        .sorted()
        .map(folder::resolve)
        .toList();
  }

  private static List<Location> listedParts(Location folder, ExportManifest manifest) {
    for (ExportManifest.Part part : manifest.parts()) {
      if (!part.file().matches("\\w[\\w.-]*")) {
        throw CommandFailure.usage(
            folder.resolve(ExportManifest.FILE)
                + ": part "
                + part.file()
                + " is no plain file name");
      }
    }
    return manifest.parts().stream().map(part -> folder.resolve(part.file())).toList();
  }

  private static Form formOf(SafetensorsFile part) {
    List<Long> shape = part.weights().shape();
    SafetensorsFile.Tensor keys = part.keys();
    try {
      if (keys == null && part.keyLike() != null) {
        throw part.wrong(
            "it has a tensor called "
                + part.keyLike()
                + ", and none called keys. For rows, call their ids keys; for a dense tensor, leave that tensor out");
      } else if (keys == null) {
        return new Form(shape, Limits.blockFloats(shape));
      }
      if (keys.shape().size() != 1
          || shape.isEmpty()
          || shape.size() > 2
          || !shape.get(0).equals(keys.shape().get(0))) {
        throw part.wrong(
            "keys has shape "
                + keys.shape()
                + " and weights "
                + shape
                + "; they must be [n] and [n, dim]");
      }
      long dim = shape.size() == 1 ? 1 : shape.get(1);
      Limits.checkRange("dim", dim, 1, Limits.MAX_DIM);
      return new Form(List.of(), (int) dim);
    } catch (PsException.Invalid pastLimit) {
      throw part.wrong(String.valueOf(pastLimit.getMessage()));
    }
  }

  private void check(SafetensorsFile part, ExportManifest.@Nullable Part listed)
      throws IOException {
    if (listed != null && !listed.crc32c().equalsIgnoreCase(part.checksum())) {
      throw part.wrong(
          "it fails the checksum in "
              + ExportManifest.FILE
              + ". If you changed it on purpose, delete the manifest");
    }
    if (!formOf(part).equals(form)) {
      throw part.wrong("it holds " + formOf(part) + ", not " + form);
    }
    SafetensorsFile.Tensor deleted = part.deletedKeys();
    if (deleted != null && deleted.shape().size() != 1) {
      throw part.wrong("deleted_keys has shape " + deleted.shape() + "; it must be [n]");
    }
    rows += lengthOf(part.keys());
    deletedKeys += lengthOf(deleted);
    long floats =
        form.shape().isEmpty()
            ? lengthOf(part.keys()) * form.dim()
            : Limits.denseFloats(form.shape());
    for (long first = 0; first < floats; first += BATCH_FLOATS) {
      part.readWeights(first, (int) Math.min(BATCH_FLOATS, floats - first));
    }
  }

  private static long lengthOf(SafetensorsFile.@Nullable Tensor keys) {
    return keys == null ? 0 : keys.shape().get(0);
  }

  void loadInto(TensorSlices tensor) throws IOException {
    try (SafetensorsFile part = SafetensorsFile.open(parts.get(0))) {
      tensor.assign(part::readWeights);
    }
  }

  /** Tells these files from any others. */
  List<String> checksums() throws IOException {
    if (manifest != null) {
      return manifest.parts().stream().map(ExportManifest.Part::crc32c).toList();
    }
    List<String> all = new ArrayList<>();
    for (Location file : parts) {
      try (SafetensorsFile part = SafetensorsFile.open(file)) {
        all.add(part.checksum());
      }
    }
    return all;
  }

  /** Deletes first, which makes room for the rows. */
  void loadInto(SparseTable table, LongConsumer bytesDone) throws IOException {
    for (Location file : parts) {
      try (SafetensorsFile part = SafetensorsFile.open(file)) {
        SafetensorsFile.Tensor deleted = part.deletedKeys();
        for (long first = 0; deleted != null && first < lengthOf(deleted); first += BATCH_KEYS) {
          table.delete(
              part.readKeys(deleted, first, (int) Math.min(BATCH_KEYS, lengthOf(deleted) - first)));
        }
      }
    }
    readRows(table::assign, bytesDone);
  }

  void readKeys(LongConsumer each) throws IOException {
    for (Location file : parts) {
      try (SafetensorsFile part = SafetensorsFile.open(file)) {
        SafetensorsFile.Tensor keys = part.keys();
        for (long first = 0; keys != null && first < lengthOf(keys); first += BATCH_KEYS) {
          int count = (int) Math.min(BATCH_KEYS, lengthOf(keys) - first);
          Arrays.stream(part.readKeys(keys, first, count)).forEach(each);
        }
      }
    }
  }

  /** Gives a dense tensor as the blocks that it is stored in, of which the last is padded. */
  void readBlocks(BiConsumer<long[], float[]> blocks) throws IOException {
    long floats = Limits.denseFloats(form.shape());
    int dim = form.dim();
    try (SafetensorsFile part = SafetensorsFile.open(parts.get(0))) {
      for (long first = 0; first < floats; first += BATCH_FLOATS) {
        int count = (int) Math.min(BATCH_FLOATS, floats - first);
        long[] keys = LongStream.rangeClosed(first / dim, (first + count - 1) / dim).toArray();
        blocks.accept(keys, Arrays.copyOf(part.readWeights(first, count), keys.length * dim));
      }
    }
  }

  void readRows(BiConsumer<long[], float[]> rows, LongConsumer bytesDone) throws IOException {
    int dim = form.dim();
    int batch = Math.min(BATCH_KEYS, BATCH_FLOATS / dim);
    long bytes = 0;
    for (Location file : parts) {
      try (SafetensorsFile part = SafetensorsFile.open(file)) {
        SafetensorsFile.Tensor keys = part.keys();
        for (long first = 0; keys != null && first < lengthOf(keys); first += batch) {
          int count = (int) Math.min(batch, lengthOf(keys) - first);
          rows.accept(
              part.readKeys(keys, first, count), part.readWeights(first * dim, count * dim));
          bytes += count * (Long.BYTES + (long) Float.BYTES * dim);
          bytesDone.accept(bytes);
        }
      }
    }
  }
}
