package io.psnode.serving.source;

import io.psnode.api.internal.TableDef;
import io.psnode.client.Change;
import io.psnode.client.internal.table.ChangeStream;
import io.psnode.serving.table.WeightTable;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One table id's rows, and how far its change stream has come. */
final class FollowedTable {
  /** A row that changes more often than this is sent only once. */
  static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  /** A snapshot may take minutes, so a second round follows before the table counts as whole. */
  private static final int ROUNDS_UNTIL_WHOLE = 2;

  TableDef def;
  WeightTable rows;
  @Nullable ChangeStream stream;
  @Nullable String cursor;

  /** Whether readers see these rows. */
  boolean served;

  /** Whether rows were left out for want of memory. Only a new snapshot brings them. */
  boolean lacksRows;

  long dueNanos;
  long snapshotNanos;

  /** It has every write that was acknowledged before this time, if it is whole. */
  long freshNanos;

  private @Nullable Long roundNanos;
  private int rounds;

  FollowedTable(TableDef def, WeightTable rows, long nowNanos) {
    this.def = def;
    this.rows = rows;
    this.dueNanos = nowNanos;
    this.snapshotNanos = nowNanos;
  }

  boolean isWhole() {
    return rounds == ROUNDS_UNTIL_WHOLE && !lacksRows;
  }

  /** A served table that lacks rows still keeps those that it has up to date. */
  boolean isRead() {
    return served || !lacksRows;
  }

  void startAgain(long nowNanos) {
    stream = null;
    cursor = null;
    rounds = 0;
    lacksRows = false;
    dueNanos = nowNanos;
    snapshotNanos = nowNanos;
  }

  /** Call it before each request of the stream. */
  void asking(long nowNanos) {
    roundNanos = roundNanos == null ? Long.valueOf(nowNanos) : roundNanos;
  }

  /**
   * A table's id changes whenever its rows go back in time. So a snapshot under the same id only
   * brings newer rows, and can be applied while the old ones are served.
   */
  void accept(Change change) {
    if (change.reset()) {
      rows.startSnapshot();
      rounds = 0;
    }
    rows.delete(change.deleted());
    lacksRows |= !rows.put(change.keys(), change.values());
    cursor = change.cursor();
    if (change.caughtUp() && roundNanos != null) {
      rows.endSnapshot();
      freshNanos = roundNanos;
      roundNanos = null;
      rounds = Math.min(rounds + 1, ROUNDS_UNTIL_WHOLE);
      dueNanos = rounds == ROUNDS_UNTIL_WHOLE ? freshNanos + POLL_NANOS : dueNanos;
    }
  }
}
