package io.psnode.shards.storage;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;

/**
 * A path in this machine's file system. What it creates is for its owner alone, except in a folder
 * with the set-group-ID bit, which is how Unix says that a group shares it.
 */
public record LocalLocation(Path path) implements Location {
  private static final int SET_GROUP_ID = 1 << 10;

  @Override
  public LocalLocation resolve(String name) {
    return new LocalLocation(path.resolve(name));
  }

  @Override
  public List<String> list() throws IOException {
    // Both tests also say no when the disk fails; opening it tells that from an absent folder.
    if (!Files.isDirectory(path) && Files.exists(path)) {
      return List.of();
    }
    try (Stream<Path> entries = Files.list(path)) {
      return entries.map(entry -> entry.getFileName().toString()).toList();
    } catch (NoSuchFileException | NotDirectoryException absent) {
      return List.of();
    } catch (UncheckedIOException e) {
      throw new IOException(e.getMessage(), e);
    }
  }

  @Override
  public long size() throws IOException {
    return Files.size(path);
  }

  @Override
  public void createFolder() throws IOException {
    if (Files.isDirectory(path)) {
      return;
    }
    parent().createFolder();
    try {
      Files.createDirectory(path, permissions("rwx"));
    } catch (FileAlreadyExistsException taken) {
      if (!Files.isDirectory(path)) {
        throw new IOException(path + " is a file, not a folder", taken);
      }
    }
    parent().sync();
  }

  private LocalLocation parent() {
    return new LocalLocation(Objects.requireNonNull(path.toAbsolutePath().getParent()));
  }

  private boolean isUnix() {
    return path.getFileSystem().supportedFileAttributeViews().contains("unix");
  }

  private FileAttribute<?>[] permissions(String owner) throws IOException {
    if (!isUnix()) {
      return new FileAttribute<?>[0];
    }
    boolean shared = ((int) Files.getAttribute(parent().path, "unix:mode") & SET_GROUP_ID) != 0;
    return new FileAttribute<?>[] {
      PosixFilePermissions.asFileAttribute(
          PosixFilePermissions.fromString(owner + (shared ? owner : "---") + "---"))
    };
  }

  @Override
  public Output create() throws IOException {
    FileChannel channel =
        FileChannel.open(
            path,
            Set.of(StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE),
            permissions("rw-"));
    return new Output() {
      private boolean written;
      private boolean ended;

      @Override
      public void write(ByteBuffer bytes) throws IOException {
        while (bytes.hasRemaining()) {
          written = true;
          channel.write(bytes);
        }
      }

      @Override
      public void finish() throws IOException {
        if (written) {
          channel.force(true);
        }
        channel.close();
        ended = true;
      }

      @Override
      public void close() {
        if (!ended) {
          ended = true;
          try (channel) {
            delete();
          } catch (IOException ignored) {
            // The caller is reporting the failure that left the file unfinished.
          }
        }
      }
    };
  }

  @Override
  public Input open() throws IOException {
    FileChannel channel = FileChannel.open(path);
    return new Input() {
      @Override
      public long size() throws IOException {
        return channel.size();
      }

      @Override
      public void read(ByteBuffer into, long position) throws IOException {
        long at = position;
        for (int read; into.hasRemaining() && (read = channel.read(into, at)) >= 0; ) {
          at += read;
        }
      }

      @Override
      public void close() throws IOException {
        channel.close();
      }
    };
  }

  @Override
  public void delete() throws IOException {
    Files.deleteIfExists(path);
  }

  @Override
  public void deleteFolder() throws IOException {
    if (Files.isDirectory(path, LinkOption.NOFOLLOW_LINKS)) {
      for (String name : list()) {
        resolve(name).deleteFolder();
      }
    }
    delete();
  }

  @Override
  public boolean canRename() {
    return true;
  }

  @Override
  public void renameTo(Location target) throws IOException {
    LocalLocation to = (LocalLocation) target;
    if (Files.isDirectory(path)) {
      sync();
    }
    Files.move(path, to.path, StandardCopyOption.ATOMIC_MOVE);
    to.parent().sync();
  }

  /** Returns once the names in this folder would survive a power cut. */
  public void sync() throws IOException {
    // Windows cannot open a folder, and journals its entries anyway.
    if (isUnix() && Files.isReadable(path)) {
      try (FileChannel channel = FileChannel.open(path)) {
        channel.force(true);
      }
    }
  }

  @Override
  public String toString() {
    return path.toString();
  }
}
