package io.psnode.shards.logformat;

import io.psnode.shards.disk.DiskFile;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Says how long the log should be, which the log itself cannot: one that has lost its end looks
 * whole. It is overwritten before each acknowledgement, and synced only at a start and a stop.
 *
 * @param written nothing after this position was acknowledged; out of date after a power cut
 * @param synced the log is whole up to here, whatever happened since
 * @param boot differs after each restart of the machine
 * @param syncsFirst whether everything acknowledged had been synced: with {@code --fsync always},
 *     and after an orderly stop
 */
public record EndMarker(long written, long synced, long boot, boolean syncsFirst) {
  public static final String FILE = "log-end";

  private static final int BODY_BYTES = 25;
  private static final int COPY_BYTES = BODY_BYTES + Integer.BYTES;

  /** The file holds the marker twice, so that one damaged byte does not raise a false alarm. */
  public void write(DiskFile file) throws IOException {
    ByteBuffer body = ByteBuffer.allocate(BODY_BYTES);
    body.putLong(written).putLong(synced).putLong(boot).put((byte) (syncsFirst ? 1 : 0));
    int checksum = RecordHeader.checksumOf(body.array());
    ByteBuffer both = ByteBuffer.allocate(2 * COPY_BYTES);
    both.put(body.array()).putInt(checksum).put(body.array()).putInt(checksum);
    file.write(both.flip(), 0);
  }

  /** Null if it is damaged. */
  public static @Nullable EndMarker read(DiskFile file) throws IOException {
    ByteBuffer in = ByteBuffer.allocate((int) Math.min(file.size(), 2 * COPY_BYTES));
    file.read(in, 0);
    for (int at = 0; at + COPY_BYTES <= in.limit(); at += COPY_BYTES) {
      byte[] body = Arrays.copyOfRange(in.array(), at, at + BODY_BYTES);
      if (RecordHeader.checksumOf(body) == in.getInt(at + BODY_BYTES)) {
        return new EndMarker(
            in.getLong(at), in.getLong(at + 8), in.getLong(at + 16), in.get(at + 24) != 0);
      }
    }
    return null;
  }
}
