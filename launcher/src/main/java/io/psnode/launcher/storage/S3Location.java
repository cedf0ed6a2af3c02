package io.psnode.launcher.storage;

import io.psnode.shards.storage.Location;
import io.psnode.shards.storage.ParallelRequests;
import java.io.IOException;
import java.nio.file.NoSuchFileException;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.model.ListObjectsV2Response;
import software.amazon.awssdk.services.s3.model.MultipartUpload;
import software.amazon.awssdk.services.s3.model.S3Exception;
import software.amazon.awssdk.services.s3.model.S3Object;

/** An object in S3, or the folder of all objects whose keys begin with its key and a slash. */
record S3Location(S3Connection connection, String bucket, String key) implements Location {
  private static final Logger LOG = LoggerFactory.getLogger(S3Location.class);

  static S3Location of(S3Connection connection, String bucket, String path) {
    List<String> names =
        Arrays.stream(path.split("/", -1)).filter(name -> !name.isEmpty()).toList();
    if (!bucket.matches("[A-Za-z0-9][\\w.-]*")) {
      throw new IllegalArgumentException(
          "s3://BUCKET/PATH; the server goes in AWS_ENDPOINT_URL, and keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    } else if (names.contains(".") || names.contains("..")) {
      throw new IllegalArgumentException("s3://BUCKET/PATH, with no '.' or '..' in the path");
    }
    return new S3Location(connection, bucket, String.join("/", names));
  }

  private String prefix() {
    return key.isEmpty() ? "" : key + "/";
  }

  @Override
  public S3Location resolve(String name) {
    return new S3Location(connection, bucket, prefix() + name);
  }

  @Override
  public List<String> list() throws IOException {
    Set<String> keys = new LinkedHashSet<>();
    try {
      connection.call(
          this,
          s3 -> {
            for (ListObjectsV2Response page :
                s3.listObjectsV2Paginator(
                    request -> request.bucket(bucket).prefix(prefix()).delimiter("/"))) {
              page.contents().forEach(object -> keys.add(object.key()));
              page.commonPrefixes().forEach(folder -> keys.add(folder.prefix()));
            }
            return keys;
          });
    } catch (NoSuchFileException notAListing) {
      // S3 lists an absent folder as empty. To take this for that would start a cluster empty.
      throw new IOException(this + ": the server answered 404 to a listing", notAListing);
    }
    // Consoles mark a folder with an empty object that is named like the prefix itself.
    return keys.stream()
        .filter(found -> found.startsWith(prefix()))
        .map(found -> found.substring(prefix().length()).replace("/", ""))
        .filter(name -> !name.isEmpty())
        .distinct()
        .toList();
  }

  @Override
  public long size() throws IOException {
    return connection.call(
        this, s3 -> s3.headObject(request -> request.bucket(bucket).key(key)).contentLength());
  }

  @Override
  public void createFolder() {}

  @Override
  public Output create() {
    return new S3Upload(this);
  }

  @Override
  public Input open() {
    return new S3Download(this);
  }

  /** In one request, where the usual way would take two. */
  @Override
  public byte[] read() throws IOException {
    byte[] start = new S3Download(this).start(S3Download.MAX_WINDOW_BYTES);
    return start.length < S3Download.MAX_WINDOW_BYTES ? start : Location.super.read();
  }

  @Override
  public void delete() throws IOException {
    connection.call(this, s3 -> delete(s3, key));
  }

  private boolean delete(S3Client s3, String object) {
    try {
      s3.deleteObject(request -> request.bucket(bucket).key(object));
      return true;
    } catch (S3Exception refused) {
      if (!S3Connection.codeOf(refused).equals("NoSuchKey")) {
        throw refused;
      }
      return false;
    }
  }

  /** One object at a time: servers disagree on the checksum that a request for several needs. */
  @Override
  public void deleteFolder() throws IOException {
    connection.call(
        this,
        s3 -> {
          abortUploads(s3, path -> true);
          List<String> keys =
              s3
                  .listObjectsV2Paginator(request -> request.bucket(bucket).prefix(prefix()))
                  .contents()
                  .stream()
                  .map(S3Object::key)
                  .filter(found -> found.startsWith(prefix()))
                  .toList();
          return ParallelRequests.map(keys, object -> delete(s3, object));
        });
  }

  @Override
  public void abortUploads(Predicate<String> paths) throws IOException {
    connection.call(
        this,
        s3 -> {
          abortUploads(s3, paths);
          return true;
        });
  }

  private void abortUploads(S3Client s3, Predicate<String> paths) {
    try {
      List<MultipartUpload> uploads =
          s3
              .listMultipartUploadsPaginator(request -> request.bucket(bucket).prefix(prefix()))
              .uploads()
              .stream()
              .filter(upload -> upload.key().startsWith(prefix()))
              .filter(upload -> paths.test(upload.key().substring(prefix().length())))
              .toList();
      ParallelRequests.map(uploads, upload -> abort(s3, upload.key(), upload.uploadId()));
    } catch (S3Exception refused) {
      // These take permissions of their own, without which checkpoints must still be removed.
      if (refused.statusCode() != 403 && refused.statusCode() != 501) {
        throw refused;
      }
      LOG.warn("Cannot abort unfinished uploads under {}: {}", this, refused.getMessage());
    }
  }

  /** False if the upload was over already. */
  boolean abort(S3Client s3, String object, String uploadId) {
    try {
      s3.abortMultipartUpload(request -> request.bucket(bucket).key(object).uploadId(uploadId));
      return true;
    } catch (S3Exception refused) {
      if (refused.statusCode() != 404) {
        throw refused;
      }
      return false;
    }
  }

  @Override
  public boolean canRename() {
    return false;
  }

  @Override
  public void renameTo(Location target) {
    throw new UnsupportedOperationException("S3 cannot rename " + this);
  }

  @Override
  public String toString() {
    return "s3://" + bucket + "/" + key;
  }
}
