package io.psnode.shards.logformat;

import io.psnode.shards.disk.DiskFile;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Says how long the log should be, which the log itself cannot: one that has lost its end looks
 * whole. It is overwritten before each acknowledgement.
 *
 * @param written nothing after this position was acknowledged when the marker was written
 * @param synced the log is whole up to here, whatever happened since
 * @param boot differs after each restart of the machine
 * @param birth when the marker's own file was created, which differs in a copy of it; 0 if unknown
 */
public record EndMarker(long written, long synced, long boot, long birth, Mode mode) {
  /** The order is a stored format. */
  public enum Mode {
    /** The marker is not synced, so a power cut may leave an old one. */
    CACHED,
    /** With {@code --fsync always}: the log, and then the marker, are synced before each answer. */
    SYNCED,
    /** The run stopped in order, and this is its last marker. */
    FINAL
  }

  public static final String FILE = "log-end";

  private static final int MODE_AT = 4 * Long.BYTES;
  private static final int BODY_BYTES = MODE_AT + 1;
  private static final int COPY_BYTES = BODY_BYTES + Integer.BYTES;

  /** The same run's marker at a later position. */
  public EndMarker at(long newWritten, long newSynced) {
    return new EndMarker(newWritten, newSynced, boot, birth, mode);
  }

  public EndMarker stoppedAt(long end) {
    return new EndMarker(end, end, boot, birth, Mode.FINAL);
  }

  /**
   * Whether its run cannot have acknowledged anything after this marker. A copy of the file that
   * was made while the run went on is as old as the copy, however well it was synced.
   */
  public boolean isLatest(long bootNow, long birthNow) {
    boolean sameFile = birth == birthNow || birth == 0 || birthNow == 0;
    return mode == Mode.FINAL || (sameFile && (mode == Mode.SYNCED || boot == bootNow));
  }

  /** The file holds the marker twice, so that one damaged byte does not raise a false alarm. */
  public void write(DiskFile file) throws IOException {
    ByteBuffer body = ByteBuffer.allocate(BODY_BYTES);
    body.putLong(written).putLong(synced).putLong(boot).putLong(birth).put(codeOf(mode));
    int checksum = RecordHeader.checksumOf(body.array());
    ByteBuffer both = ByteBuffer.allocate(2 * COPY_BYTES);
    both.put(body.array()).putInt(checksum).put(body.array()).putInt(checksum);
    file.write(both.flip(), 0);
  }

  @SuppressWarnings("EnumOrdinal")
  private static byte codeOf(Mode mode) {
    return (byte) mode.ordinal();
  }

  /** Null if it is damaged. */
  public static @Nullable EndMarker read(DiskFile file) throws IOException {
    ByteBuffer in = ByteBuffer.allocate((int) Math.min(file.size(), 2 * COPY_BYTES));
    file.read(in, 0);
    for (int at = 0; at + COPY_BYTES <= in.limit(); at += COPY_BYTES) {
      byte[] body = Arrays.copyOfRange(in.array(), at, at + BODY_BYTES);
      int mode = Byte.toUnsignedInt(body[MODE_AT]);
      if (RecordHeader.checksumOf(body) == in.getInt(at + BODY_BYTES)
          && mode < Mode.values().length) {
        ByteBuffer fields = ByteBuffer.wrap(body);
        return new EndMarker(
            fields.getLong(),
            fields.getLong(),
            fields.getLong(),
            fields.getLong(),
            Mode.values()[mode]);
      }
    }
    return null;
  }
}
