package io.psnode.shards.disk;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * A small value that outlives power cuts, kept in two files that are overwritten one after the
 * other. A torn write or a damaged file leaves the other, which is never older than the last value
 * that {@link #write} confirmed. Overwriting needs no new blocks, so it works on a full disk too.
 *
 * <p>A file holds the checksum of the rest, the value's length, the value, and spare room.
 */
public final class TwinFile {
  private static final int HEADER_BYTES = 8;
  private static final int MAX_VALUE_BYTES = 64 << 20;

  private final Disk disk;
  private final List<String> names;

  public TwinFile(Disk disk, String name) {
    this.disk = disk;
    this.names = List.of(name + "-a", name + "-b");
  }

  /** Null if no value was ever confirmed. Throws if both files are damaged. */
  public byte @Nullable [] read() throws IOException {
    List<String> present = disk.list();
    for (String name : names) {
      byte[] value = present.contains(name) ? read(name) : null;
      if (value != null) {
        return value;
      }
    }
    // The second file is created only once the first is whole.
    if (present.contains(names.get(1))) {
      throw new IOException("its files " + names.get(0) + " and " + names.get(1) + " are damaged");
    }
    return null;
  }

  private byte @Nullable [] read(String name) throws IOException {
    try (DiskFile file = disk.open(name)) {
      return read(file);
    }
  }

  private static byte @Nullable [] read(DiskFile file) {
    try {
      if (file.size() < HEADER_BYTES) {
        return null;
      }
      ByteBuffer header = ByteBuffer.allocate(HEADER_BYTES);
      file.read(header, 0);
      int length = header.getInt(Integer.BYTES);
      if (length <= 0 || length > Math.min(MAX_VALUE_BYTES, file.size() - HEADER_BYTES)) {
        return null;
      }
      byte[] value = new byte[length];
      file.read(ByteBuffer.wrap(value), HEADER_BYTES);
      return checksum(value) == header.getInt(0) ? value : null;
    } catch (IOException badSector) {
      return null;
    }
  }

  /** One thread at a time may call it. */
  public void write(byte[] value) throws IOException {
    List<String> present = disk.list();
    // Were the only whole file overwritten first, a power cut could leave none.
    boolean secondIsBad = present.contains(names.get(1)) && read(names.get(1)) == null;
    for (String name : secondIsBad ? List.of(names.get(1), names.get(0)) : names) {
      boolean exists = present.contains(name);
      try (DiskFile file = exists ? disk.open(name) : disk.create(name)) {
        int bytes = HEADER_BYTES + value.length;
        // Spare room lets the value grow while the disk is full.
        ByteBuffer out = ByteBuffer.allocate(file.size() < bytes ? 4 * bytes : bytes);
        out.putInt(checksum(value)).putInt(value.length).put(value);
        file.write(out.clear(), 0);
        file.sync();
      }
      if (!exists) {
        disk.syncNames();
      }
    }
  }

  private static int checksum(byte[] value) {
    CRC32C checksum = new CRC32C();
    checksum.update(value);
    return (int) checksum.getValue();
  }
}
