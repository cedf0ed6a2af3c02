package io.psnode.shards.log;

/**
 * How long the log may be, given the model and the disk. Lengths are weights: see {@link
 * LogSegment#count}.
 *
 * @param target past this, copies are asked for snapshots, and what no copy needs is deleted
 * @param history takes the place of the target for deleting, while a copy is away
 * @param cramped whether the disk is so small that the server would do little but write snapshots
 */
record LogBounds(long target, long history, boolean cramped) {
  /** The index of the log takes up to 32 bytes of heap for a record, and may have a sixteenth. */
  static final long MAX_RECORDS = Runtime.getRuntime().maxMemory() / 16 / 32;

  /** Snapshots then add a third to what is written. A longer log would slow a restart. */
  private static final int TARGET_MODELS = 3;

  private static final int HISTORY_TARGETS = 8;

  /** Each round of snapshots costs a sync for each shard, so more shards get longer rounds. */
  private static final int SHARDS_PER_MIN_BYTES = 256;

  /** Call it under the index's lock. */
  static LogBounds of(LogSettings settings, LogIndex index, long memoryBytes, long freeBytes) {
    long snapshotBytes = index.snapshotBytes();
    long modelBytes = Math.max(memoryBytes, snapshotBytes);
    // Snapshots must be able to grow to the model's size, and to be replaced a few at a time.
    long forSnapshots = modelBytes - snapshotBytes + modelBytes / 8;
    long room = (freeBytes + index.bytes() - forSnapshots) / 3;
    long least = settings.minBytes() * Math.max(1, settings.shards() / SHARDS_PER_MIN_BYTES);
    // During a replay the model seems smaller than it is.
    long wish = index.replays > 0 ? room : Math.max(least, TARGET_MODELS * modelBytes);
    long target = Math.max(4L * settings.blockBytes(), Math.min(wish, room));
    long history = index.awaitingCatchUp.isEmpty() ? 0 : Math.min(room, HISTORY_TARGETS * target);
    return new LogBounds(
        target, Math.max(target, history), modelBytes > 0 && room < modelBytes / 16);
  }

  /** Past this, new writes wait for snapshots. */
  long limit() {
    return target + target / 2;
  }
}
