package io.psnode.transport.netty;

import io.netty.channel.Channel;

/**
 * A socket of which nothing has been read. The only way to read it is to name who gets its frames.
 */
public final class AcceptedSocket {
  private final Channel channel;
  private final RowListener listener;

  AcceptedSocket(Channel channel, RowListener listener) {
    this.channel = channel;
    this.listener = listener;
  }

  public Connection open(FrameSink sink) {
    return new Connection(channel, listener, sink);
  }
}
