package io.psnode.shards.logformat;

/**
 * One step in the life of a copy, as the log or a snapshot file holds it.
 *
 * @param epoch the epoch in which an operation was first applied
 * @param index the copy's last operation, once this step is taken
 * @param commit the last operation that every in-sync copy was known to hold
 */
public record LogEntry(Kind kind, int epoch, long index, long commit, byte[] payload) {
  /** The order is a stored format. */
  public enum Kind {
    /** Opens a segment. It belongs to no copy. */
    SEGMENT,
    OPERATION,
    /** The copy starts again from a snapshot. */
    BEGIN,
    /** Part of that snapshot. Operations may come between its parts. */
    CHUNK,
    /** The snapshot is whole. */
    END,
    /** The operations after {@code index} are void. */
    DROP_BACK,
    /** The copy is deleted. */
    CLEAR
  }
}
