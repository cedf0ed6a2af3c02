package io.psnode.launcher.storage;

import io.psnode.shards.storage.Location;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import software.amazon.awssdk.core.exception.RetryableException;
import software.amazon.awssdk.core.exception.SdkClientException;
import software.amazon.awssdk.services.s3.model.GetObjectResponse;
import software.amazon.awssdk.services.s3.model.S3Exception;

/** Reads an object by ranges, which grow for as long as each read follows the one before. */
final class S3Download implements Location.Input {
  static final int MAX_WINDOW_BYTES = 8 << 20;

  private static final int RANGE_NOT_SATISFIABLE = 416;

  private final S3Location file;
  private byte[] window = {};
  private long windowAt;
  private int windowBytes;
  private long size = -1;

  S3Download(S3Location file) {
    this.file = file;
  }

  @Override
  public long size() throws IOException {
    if (size < 0) {
      size = file.size();
    }
    return size;
  }

  /** The first bytes, or all if there are fewer. */
  byte[] start(int bytes) throws IOException {
    fetch(0, bytes);
    return Arrays.copyOf(window, windowBytes);
  }

  @Override
  public void read(ByteBuffer into, long position) throws IOException {
    long at = position;
    while (into.hasRemaining() && (size < 0 || at < size)) {
      if (at < windowAt || at >= windowAt + windowBytes) {
        int ahead = at == windowAt + windowBytes ? 2 * windowBytes : 0;
        fetch(at, Math.min(MAX_WINDOW_BYTES, Math.max(into.remaining(), ahead)));
        if (windowBytes == 0) {
          return;
        }
      }
      int skip = (int) (at - windowAt);
      int bytes = Math.min(into.remaining(), windowBytes - skip);
      into.put(window, skip, bytes);
      at += bytes;
    }
  }

  private void fetch(long position, int bytes) throws IOException {
    windowAt = position;
    windowBytes = 0;
    String range = "bytes=" + position + "-" + (position + bytes - 1);
    windowBytes =
        file.connection()
            .call(
                file,
                s3 -> {
                  try {
                    return s3.getObject(
                        request -> request.bucket(file.bucket()).key(file.key()).range(range),
                        (response, body) -> receive(response, body, bytes));
                  } catch (S3Exception refused) {
                    if (refused.statusCode() != RANGE_NOT_SATISFIABLE) {
                      throw refused;
                    }
                    return 0;
                  }
                });
  }

  private int receive(GetObjectResponse response, InputStream body, int wanted) {
    String range = response.contentRange();
    if (windowAt > 0 && (range == null || !range.contains(" " + windowAt + "-"))) {
      throw SdkClientException.create("the server did not send the range that was asked for");
    }
    Long sent = response.contentLength();
    int bytes = sent == null ? wanted : (int) Math.min(wanted, sent);
    if (window.length < bytes) {
      window = new byte[bytes];
    }
    try {
      int read = body.readNBytes(window, 0, bytes);
      if (sent != null && read < bytes) {
        throw new EOFException("the connection was closed");
      }
      return read;
    } catch (IOException cut) {
      // A connection that breaks must not be taken for a file that is too short.
      throw RetryableException.create("the download broke off: " + cut.getMessage(), cut);
    }
  }

  @Override
  public void close() {}
}
