package io.psnode.shards.log;

import io.psnode.shards.disk.Disk;
import io.psnode.shards.disk.DiskFile;
import io.psnode.shards.logformat.EndMarker;
import io.psnode.shards.logformat.EndMarker.Mode;
import java.io.IOException;

/**
 * Keeps a run's {@link EndMarker} ahead of its acknowledgements, and its {@link ProgressName}
 * behind its syncs. With {@code --fsync always} only the thread that syncs changes the marker, and
 * otherwise only the one that writes.
 */
final class MarkerFile {
  private final DiskFile file;
  private final EndMarker first;
  private final ProgressName progress;

  private MarkerFile(DiskFile file, EndMarker first, ProgressName progress) {
    this.progress = progress;
    this.file = file;
    this.first = first;
  }

  /** Begins a run on a log that is synced up to {@code end}. */
  static MarkerFile start(Disk disk, LogSettings settings, long end) throws IOException {
    String name = EndMarker.FILE;
    DiskFile file = disk.list().contains(name) ? disk.open(name) : disk.create(name);
    try {
      ProgressName progress = new ProgressName(disk, end);
      disk.syncNames();
      Mode mode = settings.fsyncMillis() == 0 ? Mode.SYNCED : Mode.CACHED;
      EndMarker first = new EndMarker(end, end, settings.boot(), disk.birthOf(name), mode);
      first.write(file);
      file.sync();
      return new MarkerFile(file, first, progress);
    } catch (IOException failure) {
      file.close();
      throw failure;
    }
  }

  /** The operating system has the log up to {@code end}. */
  void handedOver(long end, long synced) throws IOException {
    if (first.mode() == Mode.CACHED) {
      first.at(end, synced).write(file);
    }
  }

  /**
   * The log is synced up to {@code end}. Without this second sync, nothing on the disk would tell
   * damage to the last acknowledged records from a write that a power cut tore. The two cannot run
   * at once, or a cut could leave a marker that is ahead of the log, and so report a loss.
   */
  void synced(long end, long nowMillis) throws IOException {
    if (first.mode() == Mode.SYNCED) {
      first.at(end, end).write(file);
      file.sync();
    }
    progress.synced(end, nowMillis);
  }

  void stopped(long end) throws IOException {
    first.stoppedAt(end).write(file);
    file.sync();
  }

  void close() throws IOException {
    file.close();
  }
}
