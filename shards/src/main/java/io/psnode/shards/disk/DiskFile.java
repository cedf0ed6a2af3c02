package io.psnode.shards.disk;

import java.io.IOException;
import java.nio.ByteBuffer;

/** An open file of a {@link Disk}. It stays usable after a rename or a delete. Thread-safe. */
public interface DiskFile extends AutoCloseable {
  long size() throws IOException;

  /** Fills what remains of the buffer, or throws an {@link java.io.EOFException}. */
  void read(ByteBuffer into, long at) throws IOException;

  /** Writes what remains of the buffer. After a failure, any part of it may be in the file. */
  void write(ByteBuffer from, long at) throws IOException;

  void truncate(long size) throws IOException;

  void sync() throws IOException;

  @Override
  void close() throws IOException;
}
