package io.psnode.shards.log;

import io.psnode.shards.disk.Disk;
import java.io.IOException;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Pattern;

/**
 * An empty file whose name says how far the log was lately synced. A backup that is copied over the
 * folder makes every file's contents old, but leaves the newer name beside its own.
 */
final class ProgressName {
  private static final String PREFIX = "log-synced-";
  private static final Pattern NAME = Pattern.compile(PREFIX + "[0-7][0-9a-f]{15}");

  /** With {@code --fsync always}, a rename at every sync would make each of them slower. */
  private static final long MIN_INTERVAL_MILLIS = 200;

  private final Disk disk;
  private String name;
  private long dueMillis = Long.MIN_VALUE;

  /** Begins a run on a log that is synced up to {@code end}. */
  ProgressName(Disk disk, long end) throws IOException {
    this.disk = disk;
    this.name = nameOf(end);
    for (String other : disk.list()) {
      if (NAME.matcher(other).matches()) {
        disk.delete(other);
      }
    }
    disk.create(name).close();
  }

  /** The furthest position that any of these names gives; 0 if none does. */
  static long furthestOf(List<String> names) {
    return names.stream()
        .filter(NAME.asMatchPredicate())
        .mapToLong(name -> HexFormat.fromHexDigitsToLong(name.substring(PREFIX.length())))
        .max()
        .orElse(0);
  }

  /** One thread at a time may call it. */
  void synced(long position, long nowMillis) {
    if (nowMillis < dueMillis) {
      return;
    }
    dueMillis = nowMillis + MIN_INTERVAL_MILLIS;
    try {
      disk.rename(name, nameOf(position));
      name = nameOf(position);
    } catch (IOException full) {
      // The older name is still true, and no write depends on it.
    }
  }

  private static String nameOf(long position) {
    return PREFIX + HexFormat.of().toHexDigits(position);
  }
}
