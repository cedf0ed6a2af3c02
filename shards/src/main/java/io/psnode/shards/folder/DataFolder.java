package io.psnode.shards.folder;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.shards.checkpoint.format.FileFaults;
import io.psnode.shards.disk.LocalDisk;
import io.psnode.shards.log.LogHost;
import io.psnode.shards.log.LogSettings;
import io.psnode.shards.log.WriteAheadLog;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.security.SecureRandom;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntConsumer;
import java.util.function.LongSupplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A node's data folder on a real file system, with its lock and its threads. {@link #open} changes
 * nothing in a folder that was used before; {@link #start} begins a run.
 */
public final class DataFolder {
  private static final int FORMAT = 1;
  private static final String FORMAT_FILE = "FORMAT";
  private static final Pattern FORMAT_LINE =
      Pattern.compile("ps-node data folder, format (\\d{1,9})");
  private static final Duration STOP_TIMEOUT = Duration.ofSeconds(20);

  /** Closing any channel of a file ends its process's lock on it, so one JVM must not open two. */
  private static final Set<Path> OPEN_IN_THIS_PROCESS = ConcurrentHashMap.newKeySet();

  private final Path path;
  private final LocalDisk disk;
  private final FileChannel lock;
  private final NodeStore store;
  private final List<ThreadPoolExecutor> threads = new ArrayList<>();
  private @Nullable WriteAheadLog log;

  private DataFolder(Path path, FileChannel lock, int shards, String clusterName)
      throws IOException {
    this.path = path;
    this.lock = lock;
    this.disk = new LocalDisk(path);
    if (lock.tryLock() == null) {
      throw inUse(path);
    }
    requireKnownFormat();
    // Ids are positive, since 0 stands for no node.
    store = new NodeStore(disk, new SecureRandom().nextLong(1, Long.MAX_VALUE), shards);
    requireSameCluster(clusterName);
    requireSameShards(shards);
  }

  /**
   * Locks the folder and reads who the node is. A missing folder is created.
   *
   * @param shards 0 for a scheduler
   * @throws FolderException if it cannot be used
   */
  public static DataFolder open(Path folder, int shards, String clusterName) {
    try {
      if (!Files.exists(folder.resolve(FORMAT_FILE))) {
        create(folder);
      }
      Path path = folder.toRealPath();
      if (!Files.isWritable(path)) {
        throw new IOException("permission denied");
      }
      if (!OPEN_IN_THIS_PROCESS.add(path)) {
        throw inUse(path);
      }
      FileChannel lock = null;
      try {
        lock =
            FileChannel.open(
                path.resolve(FORMAT_FILE), StandardOpenOption.READ, StandardOpenOption.WRITE);
        return new DataFolder(path, lock, shards, clusterName);
      } catch (IOException | RuntimeException failure) {
        if (lock != null) {
          lock.close();
        }
        OPEN_IN_THIS_PROCESS.remove(path);
        throw failure;
      }
    } catch (IOException failure) {
      throw unusable(folder, failure);
    }
  }

  /**
   * Whatever else is in the folder could be a user's, and must not be locked away or overwritten.
   */
  private static void create(Path folder) throws IOException {
    LocalDisk disk = new LocalDisk(folder);
    if (Files.isRegularFile(folder)) {
      throw new IOException("it is a file");
    }
    if (Files.isDirectory(folder)) {
      for (String name : disk.list()) {
        if (!name.equals("lost+found") && !name.startsWith(".") && !name.equals(FORMAT_FILE)) {
          throw new FolderException(
              "%s is not a data folder of ps-node, and not empty: it holds %s. Give --data-dir an empty folder"
                  .formatted(folder, name));
        }
      }
    }
    disk.createPrivately();
    disk.createIfAbsent(FORMAT_FILE);
  }

  /** An empty file is that of a folder which has never been started. */
  private void requireKnownFormat() throws IOException {
    ByteBuffer bytes = ByteBuffer.allocate(256);
    int length = Math.max(0, lock.read(bytes, 0));
    Matcher line = FORMAT_LINE.matcher(new String(bytes.array(), 0, length, UTF_8).strip());
    if (length > 0 && !line.matches()) {
      throw new IOException("its file " + FORMAT_FILE + " names no format");
    }
    if (length > 0 && Integer.parseInt(line.group(1)) > FORMAT) {
      throw new FolderException(
          "the data folder %s has format %s, and this release reads up to %d. Start the newer release that wrote it"
              .formatted(path, line.group(1), FORMAT));
    }
  }

  /** Otherwise a new job that is started in an old one's directory would train that one's model. */
  private void requireSameCluster(String name) {
    String stored = store.clusterName();
    if (stored != null && !stored.equals(name)) {
      throw new FolderException(
          ("the data folder %s belongs to the cluster '%s', not '%s'. Start it with that"
                  + " --cluster-name, or give this node another --data-dir")
              .formatted(path, stored, name));
    }
  }

  private void requireSameShards(int shards) {
    int stored = store.shards();
    if (stored == shards) {
      return;
    }
    if (stored == 0 || shards == 0) {
      throw new FolderException(
          "the data folder %s is a %s's. Start it with that --role, or give this node another --data-dir"
              .formatted(path, stored == 0 ? "scheduler" : "server"));
    }
    throw new FolderException(
        ("the data folder %s holds a cluster of %d shards, not %d. Start it with --shards %d. To change"
                + " the number, take a checkpoint, and start all nodes on empty data folders")
            .formatted(path, stored, shards, stored));
  }

  public Path path() {
    return path;
  }

  public NodeStore store() {
    return store;
  }

  /**
   * Begins a run. It blocks while it looks through the log; the shards replay it later.
   *
   * @param fsync zero syncs before every acknowledgement
   * @param afterFrame runs a task once the calling row thread has finished its frame, so that the
   *     frame's shards share one write
   * @param wakeShard see {@link LogHost#wake}
   * @throws FolderException if the folder cannot be used; the caller must still {@link #abandon} it
   */
  public WriteAheadLog start(
      Duration fsync,
      Executor afterFrame,
      LongSupplier modelBytes,
      IntConsumer wakeShard,
      Runnable onVoteSaved) {
    Executor writer = thread("writer");
    LogHost host =
        new LogHost(
            task -> afterFrame.execute(() -> writer.execute(task)),
            thread("syncer"),
            thread("snapshots"),
            thread("reader"),
            () -> System.nanoTime() / 1_000_000,
            modelBytes,
            wakeShard);
    LogSettings settings =
        new LogSettings(
            store.shards(),
            store.nodeId(),
            boot(),
            fsync.toMillis(),
            LogSettings.DEFAULT_MIN_BYTES);
    try {
      disk.createPrivately();
      if (lock.size() == 0) {
        lock.write(
            ByteBuffer.wrap(("ps-node data folder, format " + FORMAT + "\n").getBytes(UTF_8)), 0);
        lock.force(true);
        disk.syncNames();
      }
      log = store.start(settings, host, System.currentTimeMillis(), thread("votes"), onVoteSaved);
      return log;
    } catch (IOException failure) {
      throw unusable(path, failure);
    }
  }

  /**
   * Makes this the folder of a new node, unless its cluster has been used. Call it in place of
   * {@link #start}, and then {@link #abandon}.
   */
  public void forgetUnusedCluster() {
    try {
      if (store.initial().held().isUnused()) {
        // The node's identity goes last, since a log without one is refused.
        for (String prefix :
            List.of("shard-", "log-", NodeStore.FILE + "-b", NodeStore.FILE + "-a")) {
          for (String name : disk.list()) {
            if (name.startsWith(prefix)) {
              disk.delete(name);
            }
          }
          disk.syncNames();
        }
      }
    } catch (IOException failure) {
      throw unusable(path, failure);
    }
  }

  /** Syncs the log, and unlocks the folder. Call it once the shards have stopped. It blocks. */
  public void close() throws IOException {
    end(WriteAheadLog::close);
  }

  /** Unlocks the folder and leaves it as the death of the process would. */
  public void abandon() throws IOException {
    threads.forEach(thread -> thread.getQueue().clear());
    end(WriteAheadLog::abandon);
  }

  private interface LogEnding {
    void apply(WriteAheadLog log) throws IOException;
  }

  /**
   * If the disk hangs, the lock stays until the process ends, as a thread may yet change a file.
   */
  private void end(LogEnding ending) throws IOException {
    WriteAheadLog open = log;
    log = null;
    AtomicReference<IOException> failure = new AtomicReference<>();
    if (open != null) {
      thread("closer")
          .execute(
              () -> {
                try {
                  ending.apply(open);
                } catch (IOException failed) {
                  failure.set(failed);
                }
              });
    }
    stopThreads();
    if (lock.isOpen()) {
      lock.close();
      OPEN_IN_THIS_PROCESS.remove(path);
    }
    IOException failed = failure.get();
    if (failed != null) {
      throw failed;
    }
  }

  /** Never by interrupting, which would close the file that a thread is using. */
  private void stopThreads() throws IOException {
    threads.forEach(ThreadPoolExecutor::shutdown);
    try {
      for (ThreadPoolExecutor thread : threads) {
        if (!thread.awaitTermination(STOP_TIMEOUT.toMillis(), TimeUnit.MILLISECONDS)) {
          throw new IOException("the disk has not answered for " + STOP_TIMEOUT.toSeconds() + " s");
        }
      }
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
      throw new IOException("interrupted while waiting for the disk", interrupted);
    }
  }

  private Executor thread(String job) {
    ThreadPoolExecutor executor =
        new ThreadPoolExecutor(
            1,
            1,
            0,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            task -> {
              Thread thread = new Thread(task, "psnode-log-" + job);
              thread.setDaemon(true);
              return thread;
            },
            new ThreadPoolExecutor.DiscardPolicy());
    threads.add(executor);
    return executor;
  }

  /**
   * Where the system cannot tell, every start counts as a new boot, which errs towards a warning.
   */
  private static long boot() {
    try {
      return UUID.fromString(Files.readString(Path.of("/proc/sys/kernel/random/boot_id")).strip())
          .getMostSignificantBits();
    } catch (IOException notLinux) {
      return ProcessHandle.of(1)
          .flatMap(first -> first.info().startInstant())
          .orElseGet(Instant::now)
          .toEpochMilli();
    }
  }

  private static FolderException inUse(Path folder) {
    return new FolderException(
        "the data folder %s is in use by another node. Stop that one, or give this one another --data-dir"
            .formatted(folder));
  }

  private static FolderException unusable(Path folder, IOException cause) {
    return new FolderException(
        "the data folder %s cannot be used: %s. Mend that, give --data-dir another folder, or keep nothing with --ephemeral"
            .formatted(folder, FileFaults.reason(cause)),
        cause);
  }
}
