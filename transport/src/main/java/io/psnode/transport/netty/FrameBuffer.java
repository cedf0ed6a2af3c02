package io.psnode.transport.netty;

import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;

/** One frame in pooled memory. Whoever holds it sends it or releases it, exactly once. */
public final class FrameBuffer {
  private final ByteBuf pooled;
  private final ByteBuffer bytes;
  private ByteBudget.@Nullable Account budget;

  FrameBuffer(ByteBuf pooled, ByteBudget.@Nullable Account budget) {
    this.pooled = pooled;
    this.bytes = pooled.nioBuffer().order(ByteOrder.LITTLE_ENDIAN);
    this.budget = budget;
  }

  /** A little-endian view, for absolute access from any thread. */
  public ByteBuffer bytes() {
    return bytes;
  }

  /** Stops counting the frame against the budget for requests, as another one now covers it. */
  public void leaveBudget() {
    if (budget != null) {
      budget.giveBack(bytes.capacity());
      budget = null;
    }
  }

  public void release() {
    leaveBudget();
    pooled.release();
  }

  ByteBuf pooled() {
    return pooled;
  }
}
