package io.psnode.launcher.storage;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import software.amazon.awssdk.core.sync.RequestBody;

/** The bytes of one request. One thread fills it, and then another may send and close it. */
final class UploadPart implements AutoCloseable {
  private final PartQueue queue;
  private final List<PartQueue.Chunk> chunks = new ArrayList<>();
  private int size;

  UploadPart(PartQueue queue) {
    this.queue = queue;
  }

  int size() {
    return size;
  }

  /** Takes bytes until it has {@code limit}, a whole number of chunks. */
  void fill(ByteBuffer from, int limit) throws IOException {
    while (from.hasRemaining() && size < limit) {
      int at = size % PartQueue.CHUNK_BYTES;
      if (at == 0) {
        chunks.add(queue.take());
      }
      int bytes = Math.min(from.remaining(), PartQueue.CHUNK_BYTES - at);
      chunks.get(chunks.size() - 1).bytes().put(at, from, from.position(), bytes);
      from.position(from.position() + bytes);
      size += bytes;
    }
  }

  private ByteBuffer restOfChunk(int position) {
    int at = position % PartQueue.CHUNK_BYTES;
    return chunks
        .get(position / PartQueue.CHUNK_BYTES)
        .bytes()
        .slice(at, Math.min(size - position, PartQueue.CHUNK_BYTES - at));
  }

  /** For Content-MD5, the one checksum that every S3 server knows. */
  String md5() {
    try {
      MessageDigest md5 = MessageDigest.getInstance("MD5");
      for (int position = 0; position < size; position += PartQueue.CHUNK_BYTES) {
        md5.update(restOfChunk(position));
      }
      return Base64.getEncoder().encodeToString(md5.digest());
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }

  /** The SDK reads it anew to sign it, and for each try. */
  RequestBody body() {
    return RequestBody.fromContentProvider(Reader::new, size, "application/octet-stream");
  }

  private final class Reader extends InputStream {
    private int position;

    @Override
    public int read() {
      return position < size ? restOfChunk(position++).get() & 0xFF : -1;
    }

    @Override
    public int read(byte[] into, int offset, int length) {
      if (position == size) {
        return -1;
      }
      ByteBuffer rest = restOfChunk(position);
      int bytes = Math.min(length, rest.remaining());
      rest.get(into, offset, bytes);
      position += bytes;
      return bytes;
    }
  }

  @Override
  public void close() {
    chunks.forEach(queue::give);
    chunks.clear();
  }
}
