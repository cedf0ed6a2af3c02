package io.psnode.launcher.storage;

import io.psnode.shards.storage.Location;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.jspecify.annotations.Nullable;

/**
 * A path in HDFS. Only {@code HadoopInstallation} may load this class, and of ps-node it may use
 * nothing but {@link Location}.
 */
public final class HdfsLocation implements Location {
  private static final int BUFFER_BYTES = 128 << 10;
  private static final int RPC_TIMEOUT_MILLIS = 60_000;

  private interface Request<T> {
    T send() throws IOException;
  }

  private interface Action {
    void run() throws IOException;
  }

  /** Connects at its first use. */
  private static final class NameNode {
    final URI address;
    private @Nullable DistributedFileSystem client;

    NameNode(URI address) {
      this.address = address;
    }

    synchronized DistributedFileSystem client() throws IOException {
      if (client == null) {
        Configuration settings = new HdfsConfiguration();
        // Hadoop's shutdown hook would close the client under the save that SIGTERM starts.
        settings.setBoolean("fs.automatic.close", false);
        // By default it dials a dead machine for 15 minutes, and waits for an answer for ever.
        settings.setInt("ipc.client.connect.max.retries.on.timeouts", 1);
        if (settings.getInt("ipc.client.rpc-timeout.ms", 0) == 0) {
          settings.setInt("ipc.client.rpc-timeout.ms", RPC_TIMEOUT_MILLIS);
        }
        client = (DistributedFileSystem) FileSystem.newInstance(address, settings);
      }
      return client;
    }
  }

  private final NameNode nameNode;
  private final Path path;

  private HdfsLocation(NameNode nameNode, Path path) {
    this.nameNode = nameNode;
    this.path = path;
  }

  /** Called by reflection. */
  public static Location of(String fileSystem, String path) {
    return new HdfsLocation(
        new NameNode(URI.create(fileSystem)), new Path(("/" + path).replaceAll("/+", "/")));
  }

  private DistributedFileSystem hdfs() throws IOException {
    return nameNode.client();
  }

  /** Hadoop finds its settings and its plug-ins through the thread's class loader. */
  private <T> T call(Request<T> request) throws IOException {
    Thread thread = Thread.currentThread();
    ClassLoader usual = thread.getContextClassLoader();
    thread.setContextClassLoader(HdfsLocation.class.getClassLoader());
    try {
      return request.send();
    } catch (FileNotFoundException absent) {
      throw new NoSuchFileException(toString());
    } catch (org.apache.hadoop.fs.FileAlreadyExistsException taken) {
      throw new FileAlreadyExistsException(toString(), null, firstLine(taken));
    } catch (IOException | RuntimeException | LinkageError e) {
      throw new FileSystemException(toString(), null, firstLine(e));
    } finally {
      thread.setContextClassLoader(usual);
    }
  }

  private void run(Action action) throws IOException {
    call(
        () -> {
          action.run();
          return true;
        });
  }

  /** The other lines are the server's stack trace. */
  private static String firstLine(Throwable failure) {
    boolean explains = failure instanceof IOException && failure.getMessage() != null;
    return String.valueOf(explains ? failure.getMessage() : failure).lines().findFirst().orElse("");
  }

  @Override
  public Location resolve(String name) {
    // In this form a colon in the name is not taken for the end of a scheme.
    return new HdfsLocation(nameNode, new Path(null, null, path.toUri().getPath() + "/" + name));
  }

  @Override
  public List<String> list() throws IOException {
    try {
      // The listing of a file is that file.
      return Arrays.stream(call(() -> hdfs().listStatus(path)))
          .map(FileStatus::getPath)
          .filter(entry -> entry.depth() > path.depth())
          .map(Path::getName)
          .toList();
    } catch (NoSuchFileException absent) {
      return List.of();
    }
  }

  @Override
  public long size() throws IOException {
    return call(() -> hdfs().getFileStatus(path).getLen());
  }

  @Override
  public void createFolder() throws IOException {
    call(() -> hdfs().mkdirs(path, FsPermission.valueOf("drwx------")));
  }

  @Override
  public Output create() throws IOException {
    FSDataOutputStream stream =
        call(
            () ->
                hdfs()
                    .createNonRecursive(
                        path,
                        FsPermission.valueOf("-rw-------"),
                        EnumSet.of(CreateFlag.CREATE, CreateFlag.SYNC_BLOCK),
                        BUFFER_BYTES,
                        hdfs().getDefaultReplication(path),
                        hdfs().getDefaultBlockSize(path),
                        null));
    return new Output() {
      private final byte[] buffer = new byte[BUFFER_BYTES];
      private boolean ended;

      @Override
      public void write(ByteBuffer bytes) throws IOException {
        while (bytes.hasRemaining()) {
          int count = Math.min(buffer.length, bytes.remaining());
          bytes.get(buffer, 0, count);
          run(() -> stream.write(buffer, 0, count));
        }
      }

      @Override
      public void finish() throws IOException {
        run(stream::close);
        ended = true;
      }

      @Override
      public void close() {
        if (!ended) {
          ended = true;
          try {
            run(
                () -> {
                  try (stream) {
                    hdfs().delete(path, false);
                  }
                });
          } catch (IOException ignored) {
            // Closing a deleted file always fails, and still ends the stream's threads.
          }
        }
      }
    };
  }

  @Override
  public Input open() throws IOException {
    long size = size();
    FSDataInputStream stream = call(() -> hdfs().open(path));
    return new Input() {
      private final byte[] buffer = new byte[BUFFER_BYTES];

      @Override
      public long size() {
        return size;
      }

      @Override
      public void read(ByteBuffer into, long position) throws IOException {
        run(
            () -> {
              stream.seek(Math.min(position, size));
              while (into.hasRemaining() && stream.getPos() < size) {
                int count =
                    (int)
                        Math.min(Math.min(buffer.length, into.remaining()), size - stream.getPos());
                stream.readFully(buffer, 0, count);
                into.put(buffer, 0, count);
              }
            });
      }

      @Override
      public void close() throws IOException {
        run(stream::close);
      }
    };
  }

  @Override
  public void delete() throws IOException {
    call(() -> hdfs().delete(path, false));
  }

  @Override
  public void deleteFolder() throws IOException {
    call(() -> hdfs().delete(path, true));
  }

  @Override
  public boolean canRename() {
    return true;
  }

  /** Without an option, HDFS would move it into a folder of that name, and give no reasons. */
  @Override
  public void renameTo(Location target) throws IOException {
    run(() -> hdfs().rename(path, ((HdfsLocation) target).path, Options.Rename.NONE));
  }

  @Override
  public String toString() {
    return nameNode.address + path.toUri().getPath().substring(1);
  }
}
