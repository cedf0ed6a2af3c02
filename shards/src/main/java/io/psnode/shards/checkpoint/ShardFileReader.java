package io.psnode.shards.checkpoint;

import com.sun.nio.file.ExtendedOpenOption;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.shards.storage.BlockBuffers;
import io.psnode.shards.storage.Records;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/** Reads what {@link ShardFileWriter} wrote, and refuses any byte that has changed since. */
final class ShardFileReader implements AutoCloseable {
  /** Far above the blocks that are written, and checked before one is allocated. */
  private static final int MAX_BLOCK_BYTES = 16 << 20;

  private final Path file;
  private final Manifest.Part part;
  private final int shard;
  private final FileChannel channel;
  private final boolean direct;
  private final CRC32C checksums = new CRC32C();
  private final boolean fromStart;
  private long position;

  /** The bytes at {@link #position}, if the last read brought a block's header along. */
  private final ByteBuffer ahead = Records.wrap(new byte[ShardFileWriter.HEADER_BYTES]).limit(0);

  /** Starts at 0, or at an earlier {@link #position}. */
  ShardFileReader(Path folder, int shard, Manifest.Part part, long position) {
    this.file = ShardFileWriter.fileOf(folder, shard);
    this.part = part;
    this.shard = shard;
    this.position = position;
    this.fromStart = position == 0;
    FileChannel uncached = openDirect(file);
    this.direct = uncached != null;
    try {
      channel = uncached != null ? uncached : FileChannel.open(file);
    } catch (IOException e) {
      throw FileFaults.cannot("read", file, e);
    }
  }

  /**
   * Passing the page cache by saves copying every byte. File systems with large blocks, as over a
   * network, are read the usual way, like those that refuse.
   */
  private static @Nullable FileChannel openDirect(Path file) {
    try {
      long blockBytes = Files.getFileStore(file).getBlockSize();
      return blockBytes > 0 && BlockBuffers.ALIGNMENT % blockBytes == 0
          ? FileChannel.open(file, ExtendedOpenOption.DIRECT)
          : null;
    } catch (IOException | UnsupportedOperationException refused) {
      return null;
    }
  }

  Path path() {
    return file;
  }

  long position() {
    return position;
  }

  /** The next section, or null at the end. */
  @Nullable ByteBuffer next(BlockBuffers buffers) {
    if (position == 0) {
      ByteBuffer header = readHeader(ShardFileWriter.HEADER_BYTES, buffers);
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
    ByteBuffer header = readHeader(ShardFileWriter.BLOCK_HEADER_BYTES, buffers);
    checksums.update(header.duplicate());
    int length = header.getInt();
    if (length < Section.HEADER_BYTES || length > MAX_BLOCK_BYTES) {
      throw damaged("the block at byte " + start + " has an impossible length");
    }
    ByteBuffer section = read(length, buffers);
    CRC32C crc = new CRC32C();
    crc.update(section.duplicate());
    if ((int) crc.getValue() != header.getInt() || Section.requestBytes(section, 0) != length) {
      throw damaged("the block at byte " + start + " fails its checksum");
    }
    return section;
  }

  private ByteBuffer readHeader(int length, BlockBuffers buffers) {
    ByteBuffer header = Records.wrap(new byte[length]);
    if (ahead.remaining() == length) {
      position += length;
      return header.put(ahead).flip();
    }
    ByteBuffer bytes = read(length, buffers);
    header.put(bytes).flip();
    buffers.give(bytes);
    return header;
  }

  /** Reads from one aligned place to another, and returns the part that was asked for. */
  private ByteBuffer read(int length, BlockBuffers buffers) {
    int alignment = BlockBuffers.ALIGNMENT;
    int skip = (int) (position % alignment);
    int end = skip + length;
    int wanted = end + ShardFileWriter.BLOCK_HEADER_BYTES;
    ByteBuffer bytes = buffers.take((wanted + alignment - 1) & -alignment);
    try {
      while (bytes.position() < end) {
        // A direct read stops at an odd place only at the end of the file.
        if ((direct && bytes.position() % alignment != 0)
            || channel.read(bytes, position - skip + bytes.position()) <= 0) {
          throw damaged("it ends within the block at byte " + position);
        }
      }
    } catch (IOException e) {
      throw FileFaults.cannot("read", file, e);
    }
    ahead.clear().put(bytes.slice(end, Math.min(wanted, bytes.position()) - end)).flip();
    position += length;
    return bytes.slice(skip, length).order(ByteOrder.LITTLE_ENDIAN);
  }

  private Refusal damaged(String how) {
    return Refusal.damage(file + " is damaged: " + how);
  }

  @Override
  public void close() {
    try {
      channel.close();
    } catch (IOException e) {
      throw FileFaults.cannot("close", file, e);
    }
  }
}
