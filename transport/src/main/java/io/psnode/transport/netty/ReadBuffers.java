package io.psnode.transport.netty;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.AdaptiveRecvByteBufAllocator;

/** Has the socket read the body of a large frame straight into that frame, which saves a copy. */
final class ReadBuffers extends AdaptiveRecvByteBufAllocator {
  private static final int SMALL_BYTES = 512;
  private static final int MAX_BYTES = 64 << 10;
  private static final int READS_A_TURN = 8;

  private final FrameReader reader;

  ReadBuffers(FrameReader reader) {
    super(SMALL_BYTES, 2048, MAX_BYTES);
    this.reader = reader;
    maxMessagesPerRead(READS_A_TURN);
  }

  @Override
  @SuppressWarnings("deprecation") // Netty's own signature.
  public Handle newHandle() {
    return new DelegatingHandle((ExtendedHandle) super.newHandle()) {
      @Override
      public ByteBuf allocate(ByteBufAllocator memory) {
        ByteBuf frame = reader.frameToFill();
        if (frame != null) {
          return frame.retain();
        }
        // Whatever is read together with a header has to be copied.
        return reader.lastFrameBytes() > MAX_BYTES
            ? memory.ioBuffer(SMALL_BYTES)
            : super.allocate(memory);
      }
    };
  }
}
