package io.psnode.shards.logformat;

import io.psnode.shards.disk.DiskFile;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * What precedes each entry's payload, in the log and in snapshot files. Its own checksum covers its
 * position too, so bytes that merely look like a header, or that have moved, are not taken for one.
 *
 * @param sequence numbers the records of one shard, so that a missing one shows
 * @param synced in the log, the position that had been synced when this was appended; in a snapshot
 *     file, the position from which the log continues it
 */
public record RecordHeader(
    LogEntry.Kind kind,
    int shard,
    int payloadBytes,
    int payloadChecksum,
    long sequence,
    long index,
    long commit,
    long synced,
    int epoch) {
  public static final int BYTES = 56;

  /** The largest operation is a merged sync step of 256 MiB. */
  private static final int MAX_PAYLOAD_BYTES = 512 << 20;

  private static final short MAGIC = 0x704c;
  private static final byte VERSION = 1;
  private static final LogEntry.Kind[] KINDS = LogEntry.Kind.values();

  /** With its payload. */
  public int recordBytes() {
    return BYTES + payloadBytes;
  }

  /** Fills {@code out}, which has {@link #BYTES} bytes, and returns it ready to be read. */
  @SuppressWarnings("EnumOrdinal")
  public ByteBuffer encode(ByteBuffer out, long saltedPosition) {
    out.clear().putShort(MAGIC).put(VERSION).put((byte) kind.ordinal()).putInt(shard);
    out.putInt(payloadBytes).putInt(payloadChecksum);
    out.putLong(sequence).putLong(index).putLong(commit).putLong(synced).putInt(epoch);
    return out.putInt(checksum(out, 0, saltedPosition)).flip();
  }

  /** Null unless a whole, undamaged header starts at {@code at}. */
  public static @Nullable RecordHeader decode(ByteBuffer in, int at, long saltedPosition) {
    if (in.limit() - at < BYTES
        || in.getShort(at) != MAGIC
        || in.get(at + 2) != VERSION
        || in.getInt(at + BYTES - Integer.BYTES) != checksum(in, at, saltedPosition)) {
      return null;
    }
    int kind = Byte.toUnsignedInt(in.get(at + 3));
    int payloadBytes = in.getInt(at + 8);
    if (kind >= KINDS.length || payloadBytes < 0 || payloadBytes > MAX_PAYLOAD_BYTES) {
      return null;
    }
    return new RecordHeader(
        KINDS[kind],
        in.getInt(at + 4),
        payloadBytes,
        in.getInt(at + 12),
        in.getLong(at + 16),
        in.getLong(at + 24),
        in.getLong(at + 32),
        in.getLong(at + 40),
        in.getInt(at + 48));
  }

  public static RecordHeader read(DiskFile file, long offset, long saltedPosition)
      throws IOException {
    ByteBuffer bytes = ByteBuffer.allocate(BYTES);
    file.read(bytes, offset);
    RecordHeader header = decode(bytes, 0, saltedPosition);
    if (header == null) {
      throw new IOException("the record header at byte " + offset + " is damaged");
    }
    return header;
  }

  /** Reads the payload of this header's record, which starts at {@code offset}. */
  public LogEntry readEntry(DiskFile file, long offset) throws IOException {
    if (offset + recordBytes() > file.size()) {
      throw new IOException("the record at byte " + offset + " is cut short");
    }
    byte[] payload = new byte[payloadBytes];
    file.read(ByteBuffer.wrap(payload), offset + BYTES);
    if (checksumOf(payload) != payloadChecksum) {
      throw new IOException("the record at byte " + offset + " is damaged");
    }
    return new LogEntry(kind, epoch, index, commit, payload);
  }

  public static int checksumOf(byte[] payload) {
    CRC32C checksum = new CRC32C();
    checksum.update(payload);
    return (int) checksum.getValue();
  }

  private static int checksum(ByteBuffer header, int at, long saltedPosition) {
    CRC32C checksum = new CRC32C();
    checksum.update(header.array(), header.arrayOffset() + at, BYTES - Integer.BYTES);
    return (int) checksum.getValue() ^ Long.hashCode(saltedPosition);
  }
}
