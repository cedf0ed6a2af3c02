package io.psnode.shards.replica;

import io.psnode.shards.log.CopyLog;
import io.psnode.shards.log.SnapshotWriter;
import io.psnode.shards.snapshot.Snapshot;
import org.jspecify.annotations.Nullable;

/** Copies the rows as of one instant into the copy's snapshot file, while writes go on. */
final class SnapshotJob {
  /** About a millisecond of the shard's thread, after which requests get their turn. */
  private static final int CHUNKS_AT_A_TIME = 4;

  private final Snapshot rows;
  private final SnapshotWriter file;

  private SnapshotJob(Snapshot rows, SnapshotWriter file) {
    this.rows = rows;
    this.file = file;
  }

  /** Null if another copy's snapshot is being written. */
  static @Nullable SnapshotJob start(Replicated state, RecentOperations recent, CopyLog log) {
    SnapshotWriter file =
        log.startSnapshot(recent.index(), recent.commit(), recent.history().encode());
    return file == null ? null : new SnapshotJob(state.snapshot(), file);
  }

  /** Returns whether the job is over. */
  boolean advance() {
    if (file.failed()) {
      rows.close();
      return true;
    }
    for (byte[] written; (written = file.takeWrittenChunk()) != null; ) {
      rows.recycle(written);
    }
    writePreserved();
    for (int i = 0; i < CHUNKS_AT_A_TIME && file.hasRoom(); i++) {
      byte[] chunk = rows.next();
      if (chunk == null) {
        writePreserved();
        rows.close();
        file.finish();
        return true;
      }
      file.write(chunk);
    }
    return false;
  }

  /** Hands over the old values that writes have set aside, so that the file's queue counts them. */
  void writePreserved() {
    rows.drainPreserved().forEach(file::write);
  }

  boolean congested() {
    return file.congested();
  }

  void abandon() {
    rows.close();
    file.abandon();
  }
}
