package io.psnode.transport.netty;

import io.netty.channel.Channel;

/**
 * An accepted socket that is not being read yet. Reading starts in {@link #open}, which takes the
 * sink, so no frame can arrive before it has a receiver.
 */
public final class AcceptedSocket {
  private final Channel channel;
  private final RowListener listener;
  private final boolean otherUser;

  AcceptedSocket(Channel channel, RowListener listener, boolean otherUser) {
    this.channel = channel;
    this.listener = listener;
    this.otherUser = otherUser;
  }

  public Connection open(FrameSink sink) {
    return new Connection(channel, listener, otherUser, sink);
  }
}
