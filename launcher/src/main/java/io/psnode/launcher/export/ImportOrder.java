package io.psnode.launcher.export;

import io.psnode.client.SparseTable;
import org.jspecify.annotations.Nullable;

/** Decides what an export may do to a sparse table, given what the table holds. */
final class ImportOrder {
  static final String OUTDATED = "it already has a later export";

  private static final String REPLACE = "Import a whole export with --replace";
  private static final String COMPARED =
      "they come from a comparison with that checkpoint, and it has other rows. " + REPLACE;

  private final SparseTable table;
  private final @Nullable ImportNote held;
  private final String fingerprint;
  private final ExportManifest export;
  private final TableVersion version;

  /** {@code fingerprint} is the table's, as it is now. */
  ImportOrder(
      SparseTable table,
      @Nullable ImportNote held,
      String fingerprint,
      ExportManifest export,
      TableVersion version) {
    this.table = table;
    this.held = held;
    this.fingerprint = fingerprint;
    this.export = export;
    this.version = version;
  }

  /** Whether all the table's rows came from the exported table, so that none is the user's own. */
  boolean isCopy() {
    return held != null && held.sharesSourceWith(export) && !held.merged() && !wasWritten();
  }

  private boolean wasWritten() {
    return held != null && held.fingerprint() != null && !held.fingerprint().equals(fingerprint);
  }

  /** The oldest version that a row may be of, if that is known and the export comes after it. */
  @Nullable TableVersion oldest() {
    TableVersion oldest = held != null && isCopy() ? held.oldest() : null;
    return oldest != null && version.includes(oldest) ? oldest : null;
  }

  /** Why these changes would not give the exported table, with the remedy; or null. */
  @Nullable String faultOf(ExportManifest.Base base) {
    boolean related = held != null && held.newest().sharesHistoryWith(version);
    if (held != null && related && held.isLaterThan(export)) {
      return OUTDATED;
    } else if ((related && followsNote(base)) || isTheCheckpoint(base)) {
      return null;
    } else if (held == null || !held.sharesSourceWith(export)) {
      return base.version() == null
          ? COMPARED
          : "it holds no export of the table that they come from. " + REPLACE;
    } else if (!isCopy()) {
      return (held.merged()
              ? "it has other rows than the exported table. "
              : "it was written since its last import, so it has other rows. ")
          + REPLACE;
    } else if (held.forced()) {
      return "it took changes by --force that did not fit. " + REPLACE;
    } else if (!held.newest().equals(held.oldest())) {
      return "its last import was cut off, so run that one again first";
    } else if (base.version() == null) {
      return COMPARED;
    }
    return related
        ? "it has an export from before that checkpoint, so import the changes in between first"
        : "the table that they come from was restored between the two exports. " + REPLACE;
  }

  private boolean followsNote(ExportManifest.Base base) {
    if (held == null || !isCopy() || held.forced()) {
      return false;
    }
    TableVersion oldest = held.oldest();
    boolean repeated =
        version.equals(oldest) || (version.equals(held.newest()) && base.equals(held.unfinished()));
    return repeated
        || (oldest != null && base.version() != null && oldest.includes(base.version()));
  }

  /** Whether the table was restored from that checkpoint and not written since, or has its rows. */
  private boolean isTheCheckpoint(ExportManifest.Base base) {
    return base.digest() != null
        ? base.digest().equals(ChangedRows.digestOf(table))
        : fingerprint.equals(base.fingerprint());
  }
}
