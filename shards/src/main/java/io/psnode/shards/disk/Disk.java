package io.psnode.shards.disk;

import java.io.IOException;
import java.util.List;

/**
 * One flat folder. Every call may block, so none is made on a row thread. Thread-safe.
 *
 * <p>A change outlives its process as soon as the call returns. It outlives a power cut only after
 * {@link DiskFile#sync} for a file's bytes, and after {@link #syncNames} for its name.
 */
public interface Disk {
  /** The names of all files, sorted. */
  List<String> list() throws IOException;

  /** Opens a file that exists. */
  DiskFile open(String name) throws IOException;

  /** Opens a new, empty file, in place of any that had the name. */
  DiskFile create(String name) throws IOException;

  /** Replaces {@code to} in one step. */
  void rename(String from, String to) throws IOException;

  /** Does nothing if there is no such file. */
  void delete(String name) throws IOException;

  void syncNames() throws IOException;

  /**
   * Says that the synced part of a file is unlikely to be read, so that it need not stay in memory.
   */
  default void uncache(String name) {}

  /**
   * When a file was created, in nanoseconds. No tool can give a copy the same, and a change of
   * owner or mode leaves it. 0 where the file system does not say.
   */
  long birthOf(String name);

  long freeBytes() throws IOException;
}
