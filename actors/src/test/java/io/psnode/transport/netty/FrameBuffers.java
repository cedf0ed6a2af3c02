package io.psnode.transport.netty;

import io.netty.buffer.ByteBuf;

/** Frames that come from no socket. */
public final class FrameBuffers {
  private FrameBuffers() {}

  public static FrameBuffer of(ByteBuf bytes) {
    return new FrameBuffer(bytes, null);
  }
}
