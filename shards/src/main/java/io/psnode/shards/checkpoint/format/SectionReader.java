package io.psnode.shards.checkpoint.format;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Reads one shard of one checkpoint, and refuses whatever has changed since it was written. */
public interface SectionReader extends AutoCloseable {
  /** The next section, or null at the end. It lasts until the next call, unless it is kept. */
  @Nullable ByteBuffer next();

  /** How many bytes lie before the next section. */
  long position();

  @Override
  void close();
}
