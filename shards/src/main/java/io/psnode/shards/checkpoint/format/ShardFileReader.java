package io.psnode.shards.checkpoint.format;

import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/** Reads what {@link ShardFileWriter} wrote, and refuses any byte that has changed since. */
final class ShardFileReader implements SectionReader {
  /** Far above the blocks that are written, and checked before one is allocated. */
  private static final int MAX_BLOCK_BYTES = 16 << 20;

  private final Location file;
  private final Manifest.Part part;
  private final int shard;
  private final ReadAhead bytes;
  private final CRC32C checksums = new CRC32C();
  private final boolean fromStart;
  private long position;

  /** Starts at 0, or at an earlier {@link #position}. */
  ShardFileReader(
      Location folder, int shard, Manifest.Part part, long position, BlockBuffers buffers) {
    this.file = ShardFileWriter.fileOf(folder, shard);
    this.part = part;
    this.shard = shard;
    this.position = position;
    this.fromStart = position == 0;
    try {
      bytes = new ReadAhead(file, buffers);
    } catch (IOException e) {
      throw FileFaults.cannot("read", file, e);
    }
  }

  @Override
  public long position() {
    return position;
  }

  @Override
  public @Nullable ByteBuffer next() {
    if (position == 0) {
      ByteBuffer header = read(ShardFileWriter.HEADER_BYTES);
      if (header.getLong() != ShardFileWriter.MAGIC
          || header.getInt() != Manifest.Versions.CURRENT.format()
          || header.getInt() != shard) {
        throw damaged("its header is wrong");
      }
    }
    if (position == part.bytes()) {
      if (fromStart && checksums.getValue() != part.checksum()) {
        throw damaged("it is not the file that the manifest describes");
      }
      return null;
    }
    long start = position;
    ByteBuffer header = read(ShardFileWriter.BLOCK_HEADER_BYTES);
    checksums.update(header.duplicate());
    int length = header.getInt();
    int checksum = header.getInt();
    if (length < Section.HEADER_BYTES || length > MAX_BLOCK_BYTES) {
      throw damaged("the block at byte " + start + " has an impossible length");
    }
    ByteBuffer section = read(length);
    CRC32C crc = new CRC32C();
    crc.update(section.duplicate());
    if ((int) crc.getValue() != checksum || Section.requestBytes(section, 0) != length) {
      throw damaged("the block at byte " + start + " fails its checksum");
    }
    return section;
  }

  private ByteBuffer read(int length) {
    try {
      ByteBuffer read = bytes.read(position, length);
      if (read == null) {
        throw damaged("it ends within the block at byte " + position);
      }
      position += length;
      return read;
    } catch (IOException e) {
      throw FileFaults.cannot("read", file, e);
    }
  }

  private Refusal damaged(String how) {
    return Refusal.damage(file + " is damaged: " + how);
  }

  @Override
  public void close() {
    try {
      bytes.close();
    } catch (IOException e) {
      throw FileFaults.cannot("close", file, e);
    }
  }
}
