package io.psnode.launcher.export;

import io.psnode.api.internal.TableDef;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The {@code manifest.json} of an export. A stored format: fields may be added, and none may
 * change.
 *
 * @param since the checkpoint that the parts hold the changes since; absent for a whole table. A
 *     dense tensor's part is whole in either case
 * @param version the instant that the export shows. Release 0.1.0 wrote neither this nor what
 *     follows
 * @param source names the exported table, and stays through its renames and restores. Absent for a
 *     table that release 0.1.0 declared
 * @param createdMillis by the clock of the machine that exported it
 */
public record ExportManifest(
    int format,
    TableDef table,
    @Nullable String since,
    long rows,
    long deletedKeys,
    List<Part> parts,
    @Nullable TableVersion version,
    @Nullable Base base,
    @Nullable String source,
    long createdMillis) {
  static final int FORMAT = 1;
  static final String FILE = "manifest.json";

  /** An empty file of this name is in the folder until the export is whole. */
  static final String UNFINISHED = "unfinished";

  /** Whether the parts make sense only on top of an earlier export. */
  public boolean holdsOnlyChanges() {
    return since != null && !table.dense();
  }

  /**
   * What changes build on.
   *
   * @param version if set, the parts hold every row written and every key deleted after it, so they
   *     fit a copy of that version or of any up to their own
   * @param fingerprint that of a table that was restored from the checkpoint
   * @param digest if set, the parts hold what differs from the checkpoint, so they fit only a table
   *     whose keys and weights have this digest
   */
  public record Base(
      @Nullable TableVersion version, @Nullable String fingerprint, @Nullable String digest) {}

  /** One safetensors file, with the checksum of all its bytes in hexadecimal. */
  public record Part(String file, long rows, long deletedKeys, long bytes, String crc32c) {}
}
