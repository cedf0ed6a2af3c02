package io.psnode.shards.disk;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.TRUNCATE_EXISTING;
import static java.nio.file.StandardOpenOption.WRITE;

import io.psnode.shards.memory.Libc;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** A folder of the file system. Only their owner can read the files that it creates. */
public final class LocalDisk implements Disk {
  /** The JDK copies a heap buffer through a native one of the same size, which it then keeps. */
  private static final int MAX_CALL_BYTES = 1 << 20;

  private final Path folder;
  private final boolean posix;

  public LocalDisk(Path folder) {
    this.folder = folder;
    this.posix = folder.getFileSystem().supportedFileAttributeViews().contains("posix");
  }

  /** Creates the folder if it is missing, and closes it to everyone but its owner. */
  public void createPrivately() throws IOException {
    if (!Files.exists(folder)) {
      Files.createDirectories(folder);
      new LocalDisk(folder.resolve("..")).syncNames();
    }
    // A mounted volume may belong to another user. Its files are private all the same.
    if (posix && Files.getOwner(folder).getName().equals(System.getProperty("user.name"))) {
      Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwx------"));
    }
  }

  @Override
  public List<String> list() throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files.map(file -> file.getFileName().toString()).sorted().toList();
    }
  }

  @Override
  public DiskFile open(String name) throws IOException {
    return new LocalFile(FileChannel.open(folder.resolve(name), READ, WRITE));
  }

  @Override
  public DiskFile create(String name) throws IOException {
    return open(name, Set.of(CREATE, TRUNCATE_EXISTING, READ, WRITE));
  }

  public void createIfAbsent(String name) throws IOException {
    open(name, Set.of(CREATE, WRITE)).close();
  }

  private DiskFile open(String name, Set<StandardOpenOption> options) throws IOException {
    FileAttribute<?>[] ownerOnly =
        posix
            ? new FileAttribute<?>[] {
              PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------"))
            }
            : new FileAttribute<?>[0];
    return new LocalFile(FileChannel.open(folder.resolve(name), options, ownerOnly));
  }

  @Override
  public void rename(String from, String to) throws IOException {
    Files.move(folder.resolve(from), folder.resolve(to), StandardCopyOption.ATOMIC_MOVE);
  }

  @Override
  public void delete(String name) throws IOException {
    Files.deleteIfExists(folder.resolve(name));
  }

  @Override
  public void syncNames() throws IOException {
    if (posix) {
      try (FileChannel names = FileChannel.open(folder, READ)) {
        names.force(true);
      }
    }
  }

  /**
   * Otherwise the log takes ever new pages of memory, which a virtual machine may first have to get
   * from its host: that was measured at five times the cost of the write itself.
   */
  @Override
  public void uncache(String name) {
    int descriptor = PageCache.OPEN.call(folder.resolve(name).toString(), PageCache.READ_ONLY);
    if (descriptor >= 0) {
      PageCache.ADVISE.call(descriptor, 0L, 0L, PageCache.DONT_NEED);
      PageCache.CLOSE.call(descriptor);
    }
  }

  private static final class PageCache {
    static final Libc OPEN = Libc.function("open");
    static final Libc ADVISE = Libc.function("posix_fadvise");
    static final Libc CLOSE = Libc.function("close");
    static final int READ_ONLY = 0;
    static final int DONT_NEED = 4;
  }

  /** Java 17 gives the time of the last change as the creation time on Linux. */
  @Override
  public long birthOf(String name) {
    byte[] answer = new byte[Statx.BYTES];
    String path = folder.resolve(name).toString();
    ByteBuffer fields = ByteBuffer.wrap(answer).order(ByteOrder.nativeOrder());
    if (Statx.CALL.call(Statx.WORKING_FOLDER, path, 0, Statx.BIRTH, answer) != 0
        || (fields.getInt(0) & Statx.BIRTH) == 0) {
      return 0;
    }
    return fields.getLong(Statx.BIRTH_AT) * 1_000_000_000
        + fields.getInt(Statx.BIRTH_AT + Long.BYTES);
  }

  /**
   * From statx(2). The answer has one layout on all processors, and starts with its valid fields.
   */
  private static final class Statx {
    static final Libc CALL = Libc.function("statx");
    static final int WORKING_FOLDER = -100;
    static final int BIRTH = 0x800;
    static final int BIRTH_AT = 80;
    static final int BYTES = 256;
  }

  @Override
  public long freeBytes() throws IOException {
    long bytes = folder.toFile().getUsableSpace();
    if (bytes == 0 && !Files.isDirectory(folder)) {
      throw new IOException(
          "the data folder was removed or unmounted, so a restart would lose its rows");
    }
    return bytes;
  }

  private record LocalFile(FileChannel channel) implements DiskFile {
    @Override
    public long size() throws IOException {
      return channel.size();
    }

    @Override
    public void read(ByteBuffer into, long at) throws IOException {
      for (long next = at; into.hasRemaining(); ) {
        int bytes = channel.read(nextPiece(into), next);
        if (bytes < 0) {
          throw new EOFException("the file ends at byte " + next);
        }
        into.position(into.position() + bytes);
        next += bytes;
      }
    }

    @Override
    public void write(ByteBuffer from, long at) throws IOException {
      for (long next = at; from.hasRemaining(); ) {
        int bytes = channel.write(nextPiece(from), next);
        from.position(from.position() + bytes);
        next += bytes;
      }
    }

    private static ByteBuffer nextPiece(ByteBuffer buffer) {
      return buffer.slice(buffer.position(), Math.min(buffer.remaining(), MAX_CALL_BYTES));
    }

    @Override
    public void truncate(long size) throws IOException {
      channel.truncate(size);
    }

    @Override
    public void sync() throws IOException {
      channel.force(false);
    }

    @Override
    public void close() throws IOException {
      channel.close();
    }
  }
}
