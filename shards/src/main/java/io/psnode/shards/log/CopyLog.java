package io.psnode.shards.log;

import io.psnode.shards.logformat.LogEntry;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * One copy's share of its server's log, for the shard's thread. No call blocks: the log wakes the
 * shard when an answer may have changed. A position is a byte offset in the log, and only grows.
 */
public interface CopyLog {
  /** For a server without a data folder: it keeps nothing, and confirms everything at once. */
  CopyLog EPHEMERAL = new EphemeralLog();

  /** When false, payloads are never read, so they need not be encoded. */
  boolean durable();

  /**
   * Appends an entry whose payload is {@code head} and then what remains of {@code body}. Both are
   * copied. Returns the position after it.
   */
  long append(LogEntry.Kind kind, int epoch, long index, long commit, byte[] head, ByteBuffer body);

  /** Entries up to this position are as safe as {@code --fsync} asks, and may be acknowledged. */
  long written();

  /** Entries up to this position outlive a power cut. */
  long synced();

  /** Syncs all that has been appended, without waiting for the interval. */
  void requestSync();

  /** Whether the disk is so far behind that new writes should wait. */
  boolean congested();

  /** Why the disk takes no writes; empty if it does. */
  String fault();

  /** Whether the disk would still take writes if this server held so many more bytes of rows. */
  boolean hasRoomFor(long rowBytes);

  /** The entries that rebuild the copy from nothing; null if it is empty. */
  @Nullable EntryReader replay();

  /** The operations after {@code index} and up to {@code last}; null if the log lacks the first. */
  @Nullable EntryReader operations(long index, long last);

  /** Whether a replay could rebuild the copy as it was at {@code index}. */
  boolean canDropBackTo(long index);

  /** Whether another copy is away, and may want to catch up from this one's operations. */
  void keepHistory(boolean wanted);

  /** The rows in memory are no longer what a replay would give, so a snapshot must replace it. */
  void requestSnapshot();

  /** Whether the log needs a snapshot of this copy, and no other is being written. */
  boolean wantsSnapshot();

  /**
   * Starts a snapshot file that stands for every entry appended so far. Returns null if another
   * copy was quicker.
   *
   * @param begin the payload of the BEGIN entry that a replay gets
   */
  @Nullable SnapshotWriter startSnapshot(long index, long commit, byte[] begin);
}
