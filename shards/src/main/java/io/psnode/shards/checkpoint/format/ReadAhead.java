package io.psnode.shards.checkpoint.format;

import com.sun.nio.file.ExtendedOpenOption;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Reads a file's blocks several at a time, without filling the page cache. */
final class ReadAhead implements AutoCloseable {
  private static final int ALIGNMENT = BlockBuffers.ALIGNMENT;

  private final Location.Input input;
  private final BlockBuffers buffers;

  /** Null if the reads pass the page cache by. */
  private final @Nullable ReadOnce cache;

  private ByteBuffer window = ByteBuffer.allocate(0);
  private long windowAt;

  private record DirectInput(FileChannel channel) implements Location.Input {
    @Override
    public long size() throws IOException {
      return channel.size();
    }

    @Override
    public void read(ByteBuffer into, long position) throws IOException {
      int read = 1;
      // A direct read stops at an odd place only at the end of the file.
      while (read > 0 && into.hasRemaining() && into.position() % ALIGNMENT == 0) {
        read = channel.read(into, position + into.position());
      }
    }

    @Override
    public void close() throws IOException {
      channel.close();
    }
  }

  ReadAhead(Location file, BlockBuffers buffers) throws IOException {
    Path path = file instanceof LocalLocation local ? local.path() : null;
    FileChannel direct = path == null ? null : openDirect(path, buffers);
    this.input = direct != null ? new DirectInput(direct) : file.open();
    this.cache = direct != null || path == null ? null : new ReadOnce(path);
    this.buffers = buffers;
  }

  /**
   * Passing the page cache by saves copying every byte. File systems with large blocks, as over a
   * network, are read the usual way, like those that refuse or whose blocks have size 0.
   */
  private static @Nullable FileChannel openDirect(Path file, BlockBuffers buffers)
      throws IOException {
    FileChannel direct = null;
    ByteBuffer trial = buffers.take(ALIGNMENT);
    try {
      direct = FileChannel.open(file, ExtendedOpenOption.DIRECT);
      direct.read(trial, 0);
      return direct;
    } catch (IOException | UnsupportedOperationException | ArithmeticException refused) {
      if (direct != null) {
        direct.close();
      }
      return null;
    } finally {
      buffers.give(trial);
    }
  }

  /**
   * These bytes, or null if the file ends before them. They last until the next call, unless they
   * are kept with {@link BlockBuffers#keep}. Positions must not go back.
   */
  @Nullable ByteBuffer read(long position, int length) throws IOException {
    if (position + length > windowAt + window.limit()) {
      moveWindow(position, length);
    }
    int at = (int) (position - windowAt);
    return at + length > window.limit()
        ? null
        : window.slice(at, length).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Most blocks are as long as the one before, so a window of whole ones is seldom read twice. */
  private void moveWindow(long position, int length) throws IOException {
    int skip = (int) (position % ALIGNMENT);
    int stride = length + ShardFileWriter.BLOCK_HEADER_BYTES;
    int blocks = Math.max(1, (BlockBuffers.BYTES - skip) / stride);
    // A header tells nothing of its block yet.
    int wanted = skip + (length <= ShardFileWriter.HEADER_BYTES ? length : blocks * stride);
    ByteBuffer next = buffers.take((wanted + ALIGNMENT - 1) & -ALIGNMENT);
    buffers.give(window);
    window = next;
    windowAt = position - skip;
    input.read(next, windowAt);
    next.flip();
    if (cache != null) {
      cache.passed(position);
    }
  }

  @Override
  public void close() throws IOException {
    buffers.give(window);
    window = ByteBuffer.allocate(0);
    if (cache != null) {
      cache.close();
    }
    input.close();
  }
}
