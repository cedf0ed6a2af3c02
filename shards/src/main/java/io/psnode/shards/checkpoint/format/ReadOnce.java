package io.psnode.shards.checkpoint.format;

import io.psnode.shards.memory.Libc;
import java.nio.file.Path;

/**
 * Asks Linux to drop a file from the page cache as it is read. A restore would otherwise fill as
 * much memory again as the model takes, and push out what others had cached. The same few pages now
 * serve for the whole file, which is quicker too. On other systems it does nothing.
 */
final class ReadOnce implements AutoCloseable {
  /** A multiple of the cache's largest pages, which are dropped only whole. */
  private static final long STEP_BYTES = 2 << 20;

  private static final int O_RDONLY = 0;
  private static final int POSIX_FADV_DONTNEED = 4;
  private static final Libc OPEN = Libc.function("open");
  private static final Libc ADVISE = Libc.function("posix_fadvise");
  private static final Libc CLOSE = Libc.function("close");

  private final int descriptor;
  private long droppedBytes;

  ReadOnce(Path file) {
    // Java does not tell a channel's descriptor, but the advice holds for the file through any.
    this.descriptor = OPEN.call(file.toString(), O_RDONLY);
  }

  /** Nothing before this position will be read again. */
  void passed(long position) {
    long end = position & -STEP_BYTES;
    if (descriptor >= 0 && end > droppedBytes) {
      ADVISE.call(descriptor, droppedBytes, end - droppedBytes, POSIX_FADV_DONTNEED);
      droppedBytes = end;
    }
  }

  @Override
  public void close() {
    if (descriptor >= 0) {
      CLOSE.call(descriptor);
    }
  }
}
