package io.psnode.shards.checkpoint;

import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.shards.rows.Records;
import io.psnode.shards.table.TableMark;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Locale;
import java.util.zip.CRC32C;

/** Writes one shard's file: a header, then blocks that each hold one section and its checksum. */
final class ShardFileWriter implements SectionWriter {
  /** "PSNROWS" and a zero byte. */
  static final long MAGIC = 0x0053574F524E5350L;

  static final int HEADER_BYTES = 16;
  static final int BLOCK_HEADER_BYTES = 8;

  private final Path file;
  private final Path partFile;
  private final FileChannel channel;
  private final CRC32C checksums = new CRC32C();
  private long bytes;
  private long rows;

  ShardFileWriter(Path folder, int shard) {
    this.file = fileOf(folder, shard);
    this.partFile = partFileOf(folder, shard);
    try {
      channel = FileChannel.open(file, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    } catch (IOException e) {
      throw FileFaults.cannot("create", file, e);
    }
    ByteBuffer header = Records.wrap(new byte[HEADER_BYTES]);
    try {
      write(header.putLong(MAGIC).putInt(Manifest.Versions.CURRENT.format()).putInt(shard).flip());
    } catch (Refusal diskFull) {
      close();
      throw diskFull;
    }
  }

  static Path fileOf(Path folder, int shard) {
    return folder.resolve(String.format(Locale.ROOT, "shard-%04d.rows", shard));
  }

  static Path partFileOf(Path folder, int shard) {
    return folder.resolve("shard-" + shard + ".json");
  }

  @Override
  public void append(ByteBuffer body) {
    if (Section.count(body, 0) == 0) {
      return;
    }
    rows += Section.op(body, 0) == Records.ROWS ? Section.count(body, 0) : 0;
    CRC32C crc = new CRC32C();
    crc.update(body.duplicate());
    ByteBuffer header = Records.wrap(new byte[BLOCK_HEADER_BYTES]);
    header.putInt(body.limit()).putInt((int) crc.getValue()).flip();
    checksums.update(Records.unwrap(header));
    write(header, body.duplicate());
  }

  @Override
  public void finish(long cutMillis, long storeId, List<TableMark> marks) {
    var part = new Manifest.Part(bytes, checksums.getValue(), rows, cutMillis, storeId, marks);
    try {
      channel.force(true);
      channel.close();
      JsonFiles.write(partFile, part);
    } catch (IOException e) {
      throw FileFaults.cannot("write", file, e);
    }
  }

  private void write(ByteBuffer... buffers) {
    try {
      while (buffers[buffers.length - 1].hasRemaining()) {
        bytes += channel.write(buffers);
      }
    } catch (IOException e) {
      throw FileFaults.cannot("write", file, e);
    }
  }

  @Override
  public void close() {
    try {
      channel.close();
    } catch (IOException ignored) {
      // Only an unfinished file is still open here, and it is about to be deleted.
    }
  }
}
