package io.psnode.shards.checkpoint.format;

import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.shards.rows.Records;
import io.psnode.shards.storage.Location;
import io.psnode.shards.table.TableMark;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Locale;
import java.util.zip.CRC32C;

/** Writes one shard's file: a header, then blocks that each hold one section and its checksum. */
public final class ShardFileWriter implements SectionWriter {
  /** "PSNROWS" and a zero byte. */
  static final long MAGIC = 0x0053574F524E5350L;

  static final int HEADER_BYTES = 16;
  static final int BLOCK_HEADER_BYTES = 8;

  /** What is done with the description of a finished file. */
  public interface Finished {
    void accept(Manifest.Part part) throws IOException;
  }

  private final Location file;
  private final Location.Output output;
  private final Finished finished;
  private final CRC32C checksums = new CRC32C();
  private long bytes;
  private long rows;

  public ShardFileWriter(Location file, Location.Output output, int shard, Finished finished) {
    this.file = file;
    this.output = output;
    this.finished = finished;
    ByteBuffer header = Records.wrap(new byte[HEADER_BYTES]);
    try {
      write(header.putLong(MAGIC).putInt(Manifest.Versions.CURRENT.format()).putInt(shard).flip());
    } catch (Refusal diskFull) {
      close();
      throw diskFull;
    }
  }

  public static Location fileOf(Location folder, int shard) {
    return folder.resolve(String.format(Locale.ROOT, "shard-%04d.rows", shard));
  }

  public static boolean isShardFile(String name) {
    return name.startsWith("shard-") && name.endsWith(".rows");
  }

  public static Location partFileOf(Location folder, int shard) {
    return folder.resolve("shard-" + shard + ".json");
  }

  public static boolean isPartFile(String name) {
    return name.startsWith("shard-") && name.endsWith(".json");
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
      output.finish();
      finished.accept(part);
    } catch (IOException e) {
      throw FileFaults.cannot("write", file, e);
    }
  }

  private void write(ByteBuffer... buffers) {
    try {
      for (ByteBuffer buffer : buffers) {
        bytes += buffer.remaining();
        output.write(buffer);
      }
    } catch (IOException e) {
      throw FileFaults.cannot("write", file, e);
    }
  }

  @Override
  public void close() {
    output.close();
  }
}
