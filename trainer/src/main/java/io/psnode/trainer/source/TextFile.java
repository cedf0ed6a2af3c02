package io.psnode.trainer.source;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The UTF-8 text of one file, readable at any offset and by any thread.
 *
 * @param spool holds the text when the file itself is compressed, in UTF-16, Parquet or a pipe
 * @param start the offset of the first byte of text
 * @param parquetLists for a Parquet file, the folded names of its list columns; else null
 */
public record TextFile(
    Path path,
    @Nullable FileChannel spool,
    long start,
    long end,
    @Nullable List<String> parquetLists) {
  /** Whether the text was written by {@link io.psnode.trainer.parquet.ParquetText}. */
  public boolean parquet() {
    return parquetLists != null;
  }

  /** Where a user finds this line of the text. */
  public String place(long line) {
    if (parquet()) {
      return line > 1 ? path + ", row " + (line - 1) : path.toString();
    }
    return path + ", line " + line;
  }

  public byte[] read(long offset, int length) {
    ByteBuffer into = ByteBuffer.allocate(length);
    // A folder may hold more files than a process can keep open.
    try (FileChannel own = spool == null ? FileChannel.open(path) : null) {
      FileChannel channel = own == null ? Objects.requireNonNull(spool) : own;
      while (into.hasRemaining()) {
        if (channel.read(into, offset + into.position()) < 0) {
          throw new EOFException("it became shorter while it was in use");
        }
      }
    } catch (IOException e) {
      throw BadInput.unreadable(path, e);
    }
    return into.array();
  }
}
