package io.psnode.transport.netty;

/** Takes what a connection reads. Its methods run on the connection's thread and must not block. */
public interface FrameSink {
  void frame(FrameBuffer frame);

  /** No frames follow. The sink should say why, and close the connection. */
  void malformed(String reason);

  /** The last call. */
  void closed();
}
