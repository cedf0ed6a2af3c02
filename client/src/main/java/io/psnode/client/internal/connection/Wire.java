package io.psnode.client.internal.connection;

import java.io.IOException;
import java.nio.ByteBuffer;

/** The byte stream under a {@link NodeConnection}. It never blocks. */
public interface Wire {
  /** Reads what has arrived, and returns how much: -1 at the end of the stream. */
  int read(ByteBuffer into) throws IOException;

  /** Whether bytes are unread that no further event will announce. */
  boolean hasBuffered();

  /** Writes what the stream takes, and returns whether that was all. */
  boolean write(ByteBuffer from) throws IOException;

  /** Whether to announce that the stream has room again. */
  void watchForRoom(boolean wanted);

  /** A little-endian buffer of at least this size, of the kind that the stream moves fastest. */
  ByteBuffer allocate(int bytes);

  void close();
}
