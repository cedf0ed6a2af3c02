package io.psnode.api.internal.changes;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Section;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.CRC32;

/**
 * Where a reader stands in each shard of a table. Its text is a stored format, the same in Python.
 * A table's id is never reused in a cluster, and changes whenever its rows go back in time.
 */
public record ChangeCursor(String clusterId, int tableId, List<long[]> positions) {
  private static final byte VERSION = 1;
  private static final int POSITION_BYTES = Long.BYTES * Section.PAGE_WORDS;

  public String text() {
    byte[] cluster = clusterId.getBytes(UTF_8);
    byte[] bytes = new byte[10 + cluster.length + POSITION_BYTES * positions.size()];
    ByteBuffer out = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    out.put(VERSION).putInt(tableId).put((byte) cluster.length).put(cluster);
    positions.forEach(position -> Arrays.stream(position).forEach(out::putLong));
    out.putInt(checksum(bytes));
    return Base64.getUrlEncoder().encodeToString(bytes);
  }

  public static ChangeCursor parse(String text) {
    try {
      byte[] bytes = Base64.getUrlDecoder().decode(text.strip());
      ByteBuffer in = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
      if (bytes.length < 10
          || in.getInt(bytes.length - 4) != checksum(bytes)
          || in.get() != VERSION) {
        throw new IllegalArgumentException("wrong checksum or version");
      }
      int tableId = in.getInt();
      byte[] cluster = new byte[Byte.toUnsignedInt(in.get())];
      in.get(cluster);
      List<long[]> positions =
          Stream.generate(() -> new long[] {in.getLong(), in.getLong(), in.getLong(), in.getLong()})
              .limit(in.remaining() / POSITION_BYTES)
              .toList();
      return new ChangeCursor(new String(cluster, UTF_8), tableId, positions);
    } catch (IllegalArgumentException | BufferUnderflowException malformed) {
      throw ErrorCode.INVALID.exception(
          "since is no cursor of a change, or is damaged; leave it out to start from a snapshot");
    }
  }

  private static int checksum(byte[] bytes) {
    CRC32 checksum = new CRC32();
    checksum.update(bytes, 0, bytes.length - Integer.BYTES);
    return (int) checksum.getValue();
  }
}
