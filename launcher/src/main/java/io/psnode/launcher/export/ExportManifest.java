package io.psnode.launcher.export;

import io.psnode.api.internal.TableDef;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The {@code manifest.json} of an export. A stored format: fields may be added, and none may
 * change.
 *
 * @param since the checkpoint that the parts hold the changes since; absent for a whole table
 */
public record ExportManifest(
    int format,
    TableDef table,
    @Nullable String since,
    long rows,
    long deletedKeys,
    List<Part> parts) {
  static final int FORMAT = 1;
  static final String FILE = "manifest.json";

  /** An empty file of this name is in the folder until the export is whole. */
  static final String UNFINISHED = "unfinished";

  /** One safetensors file, with the checksum of all its bytes in hexadecimal. */
  public record Part(String file, long rows, long deletedKeys, long bytes, String crc32c) {}
}
