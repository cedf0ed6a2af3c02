package io.psnode.shards.storage;

import java.nio.ByteBuffer;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;

/**
 * The buffers that one restore reads blocks into. They are aligned, and lie on huge pages, so that
 * a disk can fill each directly and in one piece. Thread-safe.
 */
public final class BlockBuffers implements AutoCloseable {
  /** Of each buffer's address. */
  public static final int ALIGNMENT = 4 << 10;

  /** Holds every block that is written, with what surrounds it up to aligned places. */
  private static final int BYTES = Records.CHUNK_BYTES + 3 * ALIGNMENT;

  private final ByteBuffer allocation;
  private final ByteBuffer slab;
  private final int count;

  /** A stack of places in the slab, so that as few as possible are ever touched. */
  private final Deque<Integer> spare = new ConcurrentLinkedDeque<>();

  /** Any beyond {@code count} at a time are left to the collector. */
  public BlockBuffers(int count) {
    int alignment = count > HugePages.BYTES / BYTES ? (int) HugePages.BYTES : ALIGNMENT;
    this.allocation = ByteBuffer.allocateDirect(count * BYTES + 2 * alignment);
    this.slab = allocation.alignedSlice(alignment);
    this.count = count;
    if (alignment == HugePages.BYTES) {
      HugePages.replace(Memory.offset(slab), slab.capacity());
    }
    for (int i = 0; i < count; i++) {
      spare.addLast(i * BYTES);
    }
  }

  /** A buffer of this length, a multiple of {@link #ALIGNMENT}, with any contents. */
  public ByteBuffer take(int length) {
    Integer place = length > BYTES ? null : spare.pollFirst();
    return place == null
        ? ByteBuffer.allocateDirect(length + ALIGNMENT).alignedSlice(ALIGNMENT).limit(length)
        : slab.slice(place, length);
  }

  /** Takes back the buffer that this is a part of, if any. Nothing may use it afterwards. */
  public void give(ByteBuffer part) {
    long place = Memory.offset(part) - Memory.offset(slab);
    if (part.isDirect() && place >= 0 && place < (long) count * BYTES) {
      spare.addFirst((int) (place - place % BYTES));
    }
  }

  /** Frees them now, unless a shard may still read one. Then the collector will. */
  @Override
  public void close() {
    if (spare.size() == count) {
      spare.clear();
      Memory.free(allocation);
    }
  }
}
