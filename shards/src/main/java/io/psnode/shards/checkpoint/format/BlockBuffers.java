package io.psnode.shards.checkpoint.format;

import io.psnode.shards.memory.HugePages;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.rows.Records;
import java.lang.ref.Cleaner;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The buffers that one restore reads blocks into. They are aligned, and lie on huge pages, so that
 * a disk can fill each directly and in one piece. Thread-safe.
 */
public final class BlockBuffers implements AutoCloseable {
  /** The alignment of each buffer's address, as direct I/O requires. */
  public static final int ALIGNMENT = 4 << 10;

  /** Holds four full blocks, with what surrounds them up to aligned places. */
  public static final int BYTES = 4 * Records.CHUNK_BYTES + 2 * ALIGNMENT;

  private ByteBuffer slab = ByteBuffer.allocate(0);
  private Cleaner.@Nullable Cleanable allocation;

  /** For each buffer, how many of its parts are in use. */
  private final int[] users;

  private boolean closed;

  /**
   * Preallocates {@code count} buffers. Any more that are needed at once are ordinary direct
   * buffers.
   */
  public BlockBuffers(int count) {
    this.users = new int[count];
  }

  private void allocate(int count) {
    // Not allocateDirect, which would first fill all of it with zeros, page by small page.
    long allocated = Memory.allocate((long) count * BYTES + HugePages.BYTES);
    long start = (allocated + HugePages.BYTES - 1) & -HugePages.BYTES;
    HugePages.advise(start, (long) count * BYTES);
    this.slab = Memory.view(start, count * BYTES);
    this.allocation = Memory.CLEANER.register(slab, () -> Memory.free(allocated));
  }

  /** A buffer of this length, a multiple of {@link #ALIGNMENT}, with any contents. */
  public synchronized ByteBuffer take(int length) {
    for (int i = 0; i < users.length && length <= BYTES && !closed; i++) {
      if (users[i] == 0) {
        if (allocation == null) {
          allocate(users.length);
        }
        users[i] = 1;
        return slab.slice(i * BYTES, length);
      }
    }
    return ByteBuffer.allocateDirect(length + ALIGNMENT).alignedSlice(ALIGNMENT).limit(length);
  }

  /** Lets a part of a taken buffer last until it has been given back too. */
  public void keep(ByteBuffer part) {
    countUsers(part, 1);
  }

  /** Ends one {@link #take} or {@link #keep}. */
  public void give(ByteBuffer part) {
    countUsers(part, -1);
  }

  private synchronized void countUsers(ByteBuffer part, int change) {
    long place = Memory.offset(part) - Memory.offset(slab);
    if (allocation != null
        && part.isDirect()
        && place >= 0
        && place < (long) users.length * BYTES) {
      users[(int) (place / BYTES)] += change;
      if (closed) {
        close();
      }
    }
  }

  /**
   * Frees the buffers once all have been given back. If one never is, the garbage collector frees
   * them.
   */
  @Override
  public synchronized void close() {
    closed = true;
    if (allocation != null && Arrays.stream(users).allMatch(count -> count == 0)) {
      allocation.clean();
    }
  }
}
