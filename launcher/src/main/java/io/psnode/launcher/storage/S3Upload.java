package io.psnode.launcher.storage;

import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import org.jspecify.annotations.Nullable;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.model.CompletedPart;
import software.amazon.awssdk.services.s3.model.S3Exception;

/**
 * Writes an object: a small one in one request, and a large one as a multipart upload, whose parts
 * are sent in the background. Nothing shows until it is finished.
 */
final class S3Upload implements Location.Output {
  /** S3's least size for any part but the last. */
  static final int MIN_PART_BYTES = 5 << 20;

  private static final int MAX_PARTS = 10_000;
  private static final int PARTS_OF_ONE_SIZE = 2_000;
  private static final String WRITER = "writer";

  private final S3Location file;
  private final S3Connection connection;
  private final PartQueue queue;
  private final String writer = UUID.randomUUID().toString();
  private final List<CompletableFuture<Void>> sending = new ArrayList<>();
  private final Map<Integer, CompletedPart> sent = new ConcurrentSkipListMap<>();
  private UploadPart part;
  private int partCount;
  private int roomBytes;
  private boolean finished;
  private volatile boolean closed;
  private volatile @Nullable IOException failure;

  /** Set by the first part that is sent, so that the writer never waits for a request. */
  private @Nullable String uploadId;

  S3Upload(S3Location file) {
    this.file = file;
    this.connection = file.connection();
    this.queue = connection.parts;
    this.part = new UploadPart(queue);
  }

  /** The file's size is not known in advance, so parts double, and 10,000 of them hold 300 GiB. */
  static int bytesOfPart(int index) {
    return MIN_PART_BYTES << (index / PARTS_OF_ONE_SIZE);
  }

  @Override
  public void write(ByteBuffer bytes) throws IOException {
    while (bytes.hasRemaining()) {
      requireSound();
      if (partCount == MAX_PARTS) {
        throw new IOException(file + " needs more than " + MAX_PARTS + " parts; use more --shards");
      }
      setRoom(bytesOfPart(partCount));
      part.fill(bytes, roomBytes);
      if (part.size() == roomBytes) {
        sendPart();
      }
    }
  }

  private void setRoom(int bytes) {
    if (bytes != roomBytes) {
      queue.addRoom(bytes - roomBytes);
      roomBytes = bytes;
    }
  }

  private void requireSound() throws IOException {
    IOException failed = failure;
    if (failed != null) {
      throw failed;
    }
  }

  private void sendPart() {
    UploadPart full = part;
    int number = ++partCount;
    part = new UploadPart(queue);
    sending.removeIf(CompletableFuture::isDone);
    sending.add(CompletableFuture.runAsync(() -> send(full, number), queue.threads));
  }

  private void send(UploadPart full, int number) {
    try (full) {
      if (!closed && failure == null) {
        String tag =
            connection.call(
                file,
                s3 -> {
                  String id = uploadId(s3);
                  return s3.uploadPart(
                          request ->
                              request
                                  .bucket(file.bucket())
                                  .key(file.key())
                                  .uploadId(id)
                                  .partNumber(number)
                                  .contentMD5(full.md5()),
                          full.body())
                      .eTag();
                });
        sent.put(number, CompletedPart.builder().partNumber(number).eTag(tag).build());
      }
    } catch (IOException e) {
      failure = e;
    } catch (RuntimeException | Error e) {
      failure = new IOException(file + ": " + e, e);
    }
  }

  private synchronized String uploadId(S3Client s3) {
    if (uploadId == null) {
      uploadId =
          s3.createMultipartUpload(
                  request ->
                      request
                          .bucket(file.bucket())
                          .key(file.key())
                          .metadata(Map.of(WRITER, writer)))
              .uploadId();
    }
    return uploadId;
  }

  private void awaitParts() {
    sending.forEach(CompletableFuture::join);
  }

  @Override
  public void finish() throws IOException {
    if (partCount > 0 && part.size() > 0) {
      sendPart();
    }
    awaitParts();
    requireSound();
    connection.call(
        file,
        s3 -> {
          try {
            connection.createIfAbsent(s3, partCount == 0 ? this::put : this::complete);
          } catch (S3Exception refused) {
            // If the answer was lost, the SDK has asked again, and found the object or no upload.
            if (!isOurs(s3)) {
              throw refused;
            }
          }
          return true;
        });
    finished = true;
    close();
  }

  private void put(S3Client s3, @Nullable String ifNoneMatch) {
    s3.putObject(
        request ->
            request
                .bucket(file.bucket())
                .key(file.key())
                .ifNoneMatch(ifNoneMatch)
                .contentMD5(part.md5())
                .metadata(Map.of(WRITER, writer)),
        part.body());
  }

  private void complete(S3Client s3, @Nullable String ifNoneMatch) {
    String id = uploadId(s3);
    s3.completeMultipartUpload(
        request ->
            request
                .bucket(file.bucket())
                .key(file.key())
                .uploadId(id)
                .ifNoneMatch(ifNoneMatch)
                .multipartUpload(upload -> upload.parts(sent.values())));
  }

  private boolean isOurs(S3Client s3) {
    try {
      return s3.headObject(request -> request.bucket(file.bucket()).key(file.key()))
          .metadata()
          .containsValue(writer);
    } catch (SdkException absentOrUnknown) {
      return false;
    }
  }

  @Override
  public void close() {
    if (closed) {
      return;
    }
    closed = true;
    part.close();
    // A part that arrives after the abort would be stored, and billed, all the same.
    awaitParts();
    setRoom(0);
    String id = uploadId;
    if (!finished && id != null) {
      try {
        connection.call(file, s3 -> file.abort(s3, file.key(), id));
      } catch (IOException ignored) {
        // Deleting its folder aborts it too.
      }
    }
  }
}
