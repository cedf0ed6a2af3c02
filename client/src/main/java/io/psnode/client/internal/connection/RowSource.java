package io.psnode.client.internal.connection;

import org.jspecify.annotations.Nullable;

/** Supplies a connection with ROWS frames, one at a time, when its socket can take one. */
public interface RowSource {
  /** A frame whose size is known, but whose bytes are not written yet. */
  interface Outgoing extends PendingRequest {
    int requestBytes();

    /** Writes the frame, with this request id, at the start of {@code out}. */
    void pack(long id, FrameViews out, long nowNanos);
  }

  /** The next frame, or null if there is none or it does not fit the window's {@code roomBytes}. */
  @Nullable Outgoing take(long roomBytes);
}
