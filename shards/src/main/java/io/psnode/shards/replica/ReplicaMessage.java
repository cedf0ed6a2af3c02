package io.psnode.shards.replica;

import java.nio.ByteBuffer;

/**
 * What the copies of a shard say to each other. A primary sends each follower a numbered stream of
 * entries; a stream is known by the epoch and the follower's ticket.
 *
 * @param position an entry's number; in a PROBE the last one sent; from a follower the last one
 *     that it has in its log
 * @param index from a primary, the last operation that it has applied, or the one that this entry
 *     names; from a follower, the last one that it has in its log
 * @param mark from a primary, its commit index; in the answer to a PROBE, that probe's position if
 *     the follower lacks entries up to it
 * @param origin with an operation, the epoch in which it was first applied
 * @param flags from a follower: {@link #FULL}, {@link #CONGESTED} and {@link #SYNCED}
 */
public record ReplicaMessage(
    Kind kind,
    int shard,
    int epoch,
    int ticket,
    long position,
    long index,
    long mark,
    int origin,
    int flags,
    byte[] payload) {
  public static final byte[] NO_PAYLOAD = new byte[0];

  /** Its server has no room for new rows. */
  public static final int FULL = 1;

  /** Its disk is so far behind that new writes should wait. */
  public static final int CONGESTED = 2;

  /** A learner has synced its log up to the END entry. */
  public static final int SYNCED = 4;

  private static final int VERSION = 2;

  /** The header gives its own length, so a later release can add fields that this one skips. */
  private static final int HEADER_BYTES = 48;

  private static final Kind[] KINDS = Kind.values();

  /** The order is on the wire. */
  public enum Kind {
    /** An entry: apply this operation. */
    OPERATION,
    /** An entry: a snapshot follows. The payload is its epoch history. */
    BEGIN,
    /** An entry: part of that snapshot. */
    CHUNK,
    /** An entry: the snapshot is whole, or the missed operations have all been sent. */
    END,
    /** Asks where the follower stands. */
    PROBE,
    /** The follower has more entries in its log. */
    ACK,
    /** Where the follower stands, with the primary's next operation if the follower is ahead. */
    REPORT,
    /** The follower cannot take the next entry; the payload says why. */
    UNABLE,
    /**
     * A learner that has had no entry yet gives the epoch history of the rows that it has. The
     * index is the last operation that it knows to have been committed.
     */
    HISTORY,
    /** Asks that learner to undo its operations after {@code index}, which the primary lacks. */
    DROP_BACK,
    /** The learner is replaying its log, and will answer when it is done. */
    LOADING,
    /** An entry: the learner keeps its rows, and the operations after {@code index} follow. */
    RESUME,
    /** A backup is ahead of its new primary, and no longer has the next operation in memory. */
    AHEAD,
    /** Asks for a read lease. {@code index} is the time on the primary's clock. */
    LEASE,
    /** Grants the lease that was asked for at {@code index}. */
    GRANT,
    /** The primary of this epoch has resigned, and needs its lease no more. */
    RELEASE
  }

  public boolean has(int flag) {
    return (flags & flag) != 0;
  }

  public int encodedBytes() {
    return HEADER_BYTES + payload.length;
  }

  @SuppressWarnings("EnumOrdinal")
  public void encode(ByteBuffer out) {
    out.put((byte) VERSION).put((byte) kind.ordinal()).putShort((short) HEADER_BYTES);
    out.putInt(shard).putInt(epoch).putInt(ticket).putLong(position).putLong(index).putLong(mark);
    out.putInt(origin).putInt(flags).put(payload);
  }

  /** Reads all that remains of {@code in}. */
  public static ReplicaMessage decode(ByteBuffer in) {
    int start = in.position();
    if (in.remaining() < HEADER_BYTES || in.get() != VERSION) {
      throw new IllegalArgumentException("not a peer message of version " + VERSION);
    }
    int kind = Byte.toUnsignedInt(in.get());
    if (kind >= KINDS.length) {
      throw new IllegalArgumentException("a peer message of unknown kind " + kind);
    }
    int payloadAt = start + Math.max(HEADER_BYTES, in.getShort());
    return new ReplicaMessage(
        KINDS[kind],
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getLong(),
        in.getLong(),
        in.getLong(),
        in.getInt(),
        in.getInt(),
        rest(in.position(payloadAt)));
  }

  private static byte[] rest(ByteBuffer in) {
    byte[] bytes = new byte[in.remaining()];
    in.get(bytes);
    return bytes;
  }
}
