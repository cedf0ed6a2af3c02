package io.psnode.shards.replica;

import java.nio.ByteBuffer;

/**
 * What the copies of a shard say to each other. A primary sends each follower a numbered stream of
 * entries; a stream is known by the epoch and the follower's ticket.
 *
 * @param position an entry's number; in a PROBE the last one sent; from a follower the last one
 *     held
 * @param index the last operation that the sender has applied
 * @param mark from a primary, its commit index; in a REPORT, the position of the PROBE that it
 *     answers
 * @param full from a follower: its server has no room for new rows
 */
public record ReplicaMessage(
    Kind kind,
    int shard,
    int epoch,
    int ticket,
    long position,
    long index,
    long mark,
    boolean full,
    byte[] payload) {
  public static final byte[] NO_PAYLOAD = new byte[0];

  private static final int VERSION = 1;
  private static final int HEADER_BYTES = 40;
  private static final Kind[] KINDS = Kind.values();

  /** The order of the constants is part of the wire format. */
  public enum Kind {
    /** An entry: apply this operation. */
    OPERATION,
    /** An entry: a snapshot at {@code index} follows. */
    BEGIN,
    /** An entry: part of that snapshot. */
    CHUNK,
    /** An entry: the snapshot is whole. */
    END,
    /** Asks for a REPORT. */
    PROBE,
    /** The follower took an entry. */
    ACK,
    /** The follower's position, with the primary's next operation if the follower is ahead. */
    REPORT,
    /** The follower cannot take the next entry; the payload says why. */
    UNABLE
  }

  public int encodedBytes() {
    return HEADER_BYTES + payload.length;
  }

  @SuppressWarnings("EnumOrdinal")
  public void encode(ByteBuffer out) {
    out.put((byte) VERSION).put((byte) kind.ordinal()).putShort((short) (full ? 1 : 0));
    out.putInt(shard).putInt(epoch).putInt(ticket).putLong(position).putLong(index).putLong(mark);
    out.put(payload);
  }

  /** Reads all that remains of {@code in}. */
  public static ReplicaMessage decode(ByteBuffer in) {
    if (in.remaining() < HEADER_BYTES || in.get() != VERSION) {
      throw new IllegalArgumentException("not a peer message of version " + VERSION);
    }
    int kind = Byte.toUnsignedInt(in.get());
    if (kind >= KINDS.length) {
      throw new IllegalArgumentException("a peer message of unknown kind " + kind);
    }
    boolean full = in.getShort() != 0;
    return new ReplicaMessage(
        KINDS[kind],
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getLong(),
        in.getLong(),
        in.getLong(),
        full,
        rest(in));
  }

  private static byte[] rest(ByteBuffer in) {
    byte[] bytes = new byte[in.remaining()];
    in.get(bytes);
    return bytes;
  }
}
