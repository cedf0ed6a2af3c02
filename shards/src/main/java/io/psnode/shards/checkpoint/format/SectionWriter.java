package io.psnode.shards.checkpoint.format;

import io.psnode.shards.table.TableMark;
import java.nio.ByteBuffer;
import java.util.List;

/** Writes one shard of one checkpoint. */
public interface SectionWriter extends AutoCloseable {
  void append(ByteBuffer section);

  /** Syncs what was written, and leaves its {@link Manifest.Part} for the manifest's writer. */
  void finish(long cutMillis, long storeId, List<TableMark> marks);

  @Override
  void close();
}
