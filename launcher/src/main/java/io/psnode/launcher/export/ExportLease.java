package io.psnode.launcher.export;

import io.psnode.launcher.cli.CommandFailure;
import io.psnode.shards.storage.Location;
import io.psnode.shards.storage.ParallelRequests;
import io.psnode.shards.storage.ProcessMark;
import java.io.IOException;
import java.nio.file.NoSuchFileException;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The lease by which a running export owns its folder: an empty file named {@code
 * unfinished_PROCESS_RUN_RENEWAL}, which it keeps replacing. It needs neither locks nor conditional
 * writes, since each export creates its file first and lists the others second.
 *
 * <p>Where {@code /proc} tells whether the owner is alive, that decides. Any other lease is dead
 * once it has been watched for the expiry and was not replaced. Unlike a server's claim on a place,
 * a lease that was lost is never taken again: the folder then holds another export's files.
 */
final class ExportLease implements AutoCloseable {
  static final Duration EXPIRY = Duration.ofSeconds(20);

  private static final Pattern NAME = Pattern.compile("unfinished_[a-z0-9-]+_[0-9a-f]+_\\d+");
  private static final int RENEWALS_PER_EXPIRY = 4;
  private static final int LOOKS_PER_EXPIRY = 40;

  private final Location folder;
  private final Duration expiry;
  private final Runnable checkStop;
  private final String prefix;
  private final ScheduledExecutorService thread =
      Executors.newSingleThreadScheduledExecutor(ParallelRequests.daemons("ps-node-export-lease"));
  private @Nullable String file;
  private long renewals;

  ExportLease(Location folder, Duration expiry, Runnable checkStop) {
    this(folder, expiry, checkStop, ProcessMark.OWN);
  }

  ExportLease(Location folder, Duration expiry, Runnable checkStop, String process) {
    this.folder = folder;
    this.expiry = expiry;
    this.checkStop = checkStop;
    this.prefix =
        "unfinished_" + process + "_" + Long.toHexString(new SecureRandom().nextLong()) + "_";
  }

  static boolean isLease(String name) {
    return NAME.matcher(name).matches();
  }

  /** Refuses if another export is running in the folder. */
  synchronized void take(Consumer<String> notes) throws IOException {
    List<String> dead = awaitDeath(rivals(), notes);
    String first = createNext();
    // Deleting comes before listing: an owner that was only slow then either misses its file, or
    // has made its next one in time to be seen.
    for (String name : dead) {
      folder.resolve(name).delete();
    }
    if (!rivals().isEmpty()) {
      throw taken();
    }
    file = first;
    long periodNanos = expiry.toNanos() / RENEWALS_PER_EXPIRY;
    thread.scheduleWithFixedDelay(this::renew, periodNanos, periodNanos, TimeUnit.NANOSECONDS);
  }

  private List<String> awaitDeath(List<String> leases, Consumer<String> notes) throws IOException {
    List<String> processes = leases.stream().map(name -> name.split("_", -1)[1]).toList();
    if (processes.stream().anyMatch(ProcessMark::isRunning)) {
      throw taken();
    } else if (processes.stream().allMatch(ProcessMark::hasEnded)) {
      return leases;
    }
    notes.accept(
        "waiting up to "
            + expiry.toSeconds()
            + " s to see whether the export in "
            + folder
            + " is still running");
    for (long start = System.nanoTime(); System.nanoTime() - start < expiry.toNanos(); ) {
      LockSupport.parkNanos(expiry.toNanos() / LOOKS_PER_EXPIRY);
      checkStop.run();
      List<String> now = rivals();
      if (now.isEmpty()) {
        break;
      } else if (!leases.containsAll(now)) {
        throw taken();
      }
    }
    return leases;
  }

  private CommandFailure taken() {
    return CommandFailure.usage(
        "another export is running in " + folder + "; end it, or export to a new folder");
  }

  private List<String> rivals() throws IOException {
    return folder.list().stream()
        .filter(name -> isLease(name) && !name.startsWith(prefix))
        .toList();
  }

  private String createNext() throws IOException {
    String name = prefix + ++renewals;
    folder.resolve(name).create(new byte[0]);
    return name;
  }

  /** Asks the store. */
  synchronized boolean isHeld() throws IOException {
    if (file != null) {
      try {
        folder.resolve(file).size();
      } catch (NoSuchFileException takenOver) {
        file = null;
      }
    }
    return file != null;
  }

  private synchronized void renew() {
    String former = file;
    try {
      if (former != null) {
        String next = createNext();
        // If the former file outlasted the next one's creation, no rival can have seen neither.
        boolean held = isHeld();
        file = held ? next : null;
        folder.resolve(held ? former : next).delete();
      }
    } catch (IOException | RuntimeException unavailable) {
      // The export's next write fails for the same cause, and reports it.
    }
  }

  @Override
  public synchronized void close() {
    thread.shutdown();
    file = null;
    try {
      for (String name : renewals == 0 ? List.<String>of() : folder.list()) {
        if (name.startsWith(prefix)) {
          folder.resolve(name).delete();
        }
      }
    } catch (IOException unavailable) {
      // A lease that stays expires by itself, and an import ignores it.
    }
    renewals = 0;
  }
}
