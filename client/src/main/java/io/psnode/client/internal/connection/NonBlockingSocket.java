package io.psnode.client.internal.connection;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;

/** A socket that never blocks. {@link TlsSocket} encrypts it. */
public class NonBlockingSocket {
  final SocketChannel channel;

  NonBlockingSocket(SocketChannel channel) {
    this.channel = channel;
  }

  /** Reads what has arrived, and returns how much: -1 at the end of the stream. */
  int read(ByteBuffer into) throws IOException {
    return channel.read(into);
  }

  /** Writes what the socket takes. False means: call again when it is writable. */
  boolean write(ByteBuffer from) throws IOException {
    if (from.hasRemaining()) {
      channel.write(from);
    }
    return !from.hasRemaining();
  }

  /** Whether bytes have left the socket, so that no selector will report them, but are unread. */
  boolean hasBuffered() {
    return false;
  }

  public final void close() {
    try {
      channel.close();
    } catch (IOException e) {
      // The descriptor is released all the same, and nothing more was to be sent.
    }
  }
}
