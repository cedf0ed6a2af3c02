package io.psnode.shards.storage;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.NoSuchFileException;
import java.util.List;
import java.util.function.Predicate;

/**
 * The address of a file or a folder, on a disk, in S3 or in HDFS. Files are written once, and never
 * changed. Making a location does no I/O. Every method that throws {@link IOException} may block
 * for any time, so none may run on a row thread or in an actor. Thread-safe; {@code toString} gives
 * the address as users type it.
 */
public interface Location {
  /** A file being written, by one thread at a time. */
  interface Output extends AutoCloseable {
    /** Takes all the remaining bytes. */
    void write(ByteBuffer bytes) throws IOException;

    /** Returns once the file is whole and would survive a power cut. */
    void finish() throws IOException;

    /** Removes what it can of a file that was not finished. */
    @Override
    void close();
  }

  /** A file being read, by one thread at a time. */
  interface Input extends Closeable {
    long size() throws IOException;

    /** Fills the buffer with the bytes from this position on, or as far as the file goes. */
    void read(ByteBuffer into, long position) throws IOException;
  }

  /** What is in this folder under that name, which has no slash. */
  Location resolve(String name);

  /** The names of the files and folders in this one, in any order; none unless it is a folder. */
  List<String> list() throws IOException;

  /** Throws {@link NoSuchFileException} if there is no such file. */
  long size() throws IOException;

  /** Makes this folder, and those above it, if they are absent. Only their owner may read them. */
  void createFolder() throws IOException;

  /**
   * Creates a file in a folder that was created before. If there is one of this name, this call or
   * {@link Output#finish} throws {@link FileAlreadyExistsException}; but S3 servers without
   * conditional writes replace it.
   */
  Output create() throws IOException;

  /** This call or the first read throws {@link NoSuchFileException} if there is no such file. */
  Input open() throws IOException;

  /** Deletes the file, if it is there. */
  void delete() throws IOException;

  /** Deletes the folder, if it is there, with all that it holds, unfinished files included. */
  void deleteFolder() throws IOException;

  /**
   * Ends the unfinished uploads to those paths within this folder that match. Only an object store
   * has any, and {@link #list} does not show them.
   */
  default void abortUploads(Predicate<String> paths) throws IOException {}

  /** False for an object store. */
  boolean canRename();

  /** Moves a file or a folder to a free name, in one step that survives a power cut. */
  void renameTo(Location target) throws IOException;

  default void create(byte[] content) throws IOException {
    try (Output file = create()) {
      file.write(ByteBuffer.wrap(content));
      file.finish();
    }
  }

  /** All of a small file. */
  default byte[] read() throws IOException {
    try (Input file = open()) {
      long size = file.size();
      if (size > 256 << 20) {
        throw new IOException("it has " + size + " bytes, which is far too many");
      }
      ByteBuffer content = ByteBuffer.allocate((int) size);
      file.read(content, 0);
      return content.array();
    }
  }
}
