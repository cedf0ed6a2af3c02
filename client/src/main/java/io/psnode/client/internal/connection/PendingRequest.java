package io.psnode.client.internal.connection;

import java.nio.ByteBuffer;

/** One frame that awaits its answer on a connection. */
public interface PendingRequest {
  /** Takes the answer, whose bytes are valid only until this returns. Throws if it is garbage. */
  void answered(ByteBuffer frame, long nowNanos);

  /** What the frame and its answer count against the connection's window. */
  default long windowBytes() {
    return 0;
  }
}
