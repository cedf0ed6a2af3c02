package io.psnode.launcher.export;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.TableDef;
import io.psnode.transport.Json;
import org.jspecify.annotations.Nullable;

/**
 * Which export a table holds. It is kept in the table's definition, so it goes along into
 * checkpoints and clones. A stored format. While an import runs or after it was cut off, rows are
 * of any version between the two.
 *
 * @param oldest absent if some rows may be missing, or left over
 * @param unfinished what such an import builds on, if it is one of changes
 * @param source see {@link ExportManifest#source}
 * @param exportedMillis see {@link ExportManifest#createdMillis}
 * @param merged whether the table also has rows that did not come from that source
 * @param forced whether it took changes that did not fit
 * @param fingerprint the table's when the import ended, which any later write changes
 */
record ImportNote(
    @Nullable TableVersion oldest,
    TableVersion newest,
    ExportManifest.@Nullable Base unfinished,
    @Nullable String source,
    long exportedMillis,
    boolean merged,
    boolean forced,
    @Nullable String fingerprint) {

  static @Nullable ImportNote of(TableDef table) {
    String text = table.imported();
    return text == null ? null : Json.read(ImportNote.class, text.getBytes(UTF_8));
  }

  String text() {
    return new String(Json.write(this), UTF_8);
  }

  ImportNote ended(boolean otherRows, String tableFingerprint) {
    return new ImportNote(
        otherRows || merged || forced ? null : newest,
        newest,
        null,
        source,
        exportedMillis,
        otherRows || merged,
        forced,
        tableFingerprint);
  }

  /** Whether both come from one table, even if that was restored in between. */
  boolean sharesSourceWith(ExportManifest export) {
    TableVersion version = export.version();
    return (version != null && newest.sharesHistoryWith(version))
        || (source != null && source.equals(export.source()));
  }

  /** A restore starts another history, whose ticks say nothing of the order. Only clocks do. */
  boolean isLaterThan(ExportManifest export) {
    TableVersion version = export.version();
    return (version != null && newest.sharesHistoryWith(version))
        ? !version.includes(newest)
        : sharesSourceWith(export) && exportedMillis > export.createdMillis();
  }
}
