package io.psnode.shards.shard;

import io.psnode.api.internal.Section;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * What a primary did, in a form that its followers can repeat.
 *
 * @param subject the client of a WRITE, the group of a STEP or FORGET_GROUP, the table of a DROP
 * @param number the sequence number of a WRITE, or the step of a STEP
 * @param floor the floor of a WRITE. {@link #PREVIOUS_WEIGHTS} makes a STEP keep what it
 *     overwrites, and a FORGET_GROUP forget only that
 * @param decisions what storage decided by itself; for a DEFINE, the table
 * @param sections applied only if {@code result} says that the primary applied them
 */
record ReplicatedOperation(
    Kind kind,
    long subject,
    long number,
    long floor,
    long nowMillis,
    ShardResult result,
    byte[] decisions,
    ByteBuffer sections) {
  static final long PREVIOUS_WEIGHTS = 1;
  static final byte[] NO_DECISIONS = new byte[0];
  static final ByteBuffer NO_SECTIONS = ByteBuffer.allocate(0);

  private static final Kind[] KINDS = Kind.values();

  /** The order of the constants is part of the wire format, and of the log's. */
  enum Kind {
    WRITE,
    STEP,
    /** A write of the server's own, such as a restore's. */
    LOAD,
    MAINTAIN,
    DEFINE,
    DROP,
    FORGET_GROUP,
    /** The table {@code subject} keeps its rows under the id of a new definition. */
    RENUMBER
  }

  static ReplicatedOperation of(Kind kind, long subject, byte[] decisions) {
    return new ReplicatedOperation(
        kind, subject, 0, 0, 0, ShardResult.DONE, decisions, NO_SECTIONS);
  }

  static ReplicatedOperation forgettingPreviousWeights(int group) {
    return new ReplicatedOperation(
        Kind.FORGET_GROUP,
        group,
        0,
        PREVIOUS_WEIGHTS,
        0,
        ShardResult.DONE,
        NO_DECISIONS,
        NO_SECTIONS);
  }

  static boolean keepsPreviousWeights(Kind kind, long floor) {
    return kind == Kind.STEP && floor == PREVIOUS_WEIGHTS;
  }

  /** The bytes that come before the sections. */
  @SuppressWarnings("EnumOrdinal")
  byte[] head() {
    ByteArrayOutputStream head = new ByteArrayOutputStream(64);
    try (DataOutputStream out = new DataOutputStream(head)) {
      out.writeByte(kind.ordinal());
      out.writeLong(subject);
      out.writeLong(number);
      out.writeLong(floor);
      out.writeLong(nowMillis);
      result.writeTo(out);
      out.writeInt(decisions.length);
      out.write(decisions);
    } catch (IOException impossible) {
      throw new UncheckedIOException(impossible);
    }
    return Arrays.copyOf(head.toByteArray(), (int) Section.padded(head.size()));
  }

  static ReplicatedOperation decode(byte[] bytes) {
    try (DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes))) {
      return new ReplicatedOperation(
          KINDS[in.readUnsignedByte()],
          in.readLong(),
          in.readLong(),
          in.readLong(),
          in.readLong(),
          ShardResult.readFrom(in),
          in.readNBytes(in.readInt()),
          sectionsOf(bytes, bytes.length - in.available()));
    } catch (IOException truncated) {
      throw new UncheckedIOException(truncated);
    }
  }

  private static ByteBuffer sectionsOf(byte[] bytes, int headBytes) {
    int start = (int) Section.padded(headBytes);
    return ByteBuffer.wrap(bytes).slice(start, bytes.length - start).order(ByteOrder.LITTLE_ENDIAN);
  }
}
