package io.psnode.shards.storage;

import io.psnode.api.internal.Keys;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.NoSuchFileException;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The lease by which one server marks a place as its cluster's: an empty file in {@code .owners},
 * named {@code CLUSTER_PROCESS_NODE_RENEWAL}.
 *
 * <p>A server creates its file first and lists the others second, so of two clusters at least one
 * sees the other, and withdraws. That needs neither locks nor conditional writes, both of which
 * some stores only pretend to have. A file that has not been replaced for {@link #EXPIRY_MILLIS} is
 * deleted by whoever has watched it for so long. Its server holds the claim only while the file is
 * there, so a pause or a wrong clock can cost a cluster the place, but never gives it two owners.
 */
public final class StorageClaim implements AutoCloseable {
  public static final long EXPIRY_MILLIS = 20_000;

  private static final long RENEW_MILLIS = 5_000;
  private static final long RELEASE_MILLIS = 5_000;

  private final Location root;
  private final Location owners;
  private final String cluster;
  private final String server;
  private final LongSupplier monotonicMillis;
  private final Map<String, Long> firstSeenMillis = new HashMap<>();
  private final ScheduledExecutorService thread =
      Executors.newSingleThreadScheduledExecutor(ParallelRequests.daemons("ps-node-claim"));
  private final ClaimLog log = new ClaimLog();
  private @Nullable String file;

  /** Starts from the clock, since a node that comes back in the same process keeps its id. */
  private long renewal = System.nanoTime();

  private volatile boolean closed;

  StorageClaim(
      Location root, String clusterId, long nodeId, String process, LongSupplier monotonicMillis) {
    this.root = root;
    this.owners = root.resolve(".owners");
    this.cluster = Long.toHexString(Keys.seedOf(clusterId)) + "_";
    this.server = cluster + process + "_" + Long.toHexString(nodeId) + "_";
    this.monotonicMillis = monotonicMillis;
  }

  /** Returns at once. Until it is closed, it renews the claim, or tries to get it. */
  public static StorageClaim start(Location root, String clusterId, long nodeId) {
    StorageClaim claim =
        new StorageClaim(
            root, clusterId, nodeId, ProcessMark.OWN, () -> System.nanoTime() / 1_000_000);
    claim.thread.scheduleWithFixedDelay(
        claim::renew, RENEW_MILLIS, RENEW_MILLIS, TimeUnit.MILLISECONDS);
    return claim;
  }

  /** Whether this server holds the claim now. It takes it, unless another cluster has it. */
  public synchronized boolean hold() throws IOException {
    List<String> names = list();
    if (file != null && names.contains(file)) {
      return true;
    }
    file = null;
    log.released();
    List<String> dead = deadAmong(names);
    if (closed || names.stream().anyMatch(name -> isRival(name) && !dead.contains(name))) {
      log.failed("another running cluster owns it");
      return false;
    }
    owners.createFolder();
    String next = createNext();
    try {
      deleteAll(dead);
      long startMillis = monotonicMillis.getAsLong();
      List<String> withOwn = list();
      if (withOwn.stream().noneMatch(this::isRival)) {
        file = next;
        log.held(startMillis, holdersAmong(withOwn));
      }
    } finally {
      if (file == null) {
        owners.resolve(next).delete();
      }
    }
    return file != null;
  }

  /** Never blocks. */
  public ClaimReport report() {
    return log.report(root.toString(), monotonicMillis.getAsLong());
  }

  void renew() {
    // Before the lock, which a save keeps for as long as the store hangs.
    log.trying(monotonicMillis.getAsLong());
    renewOrTake();
  }

  private synchronized void renewOrTake() {
    try {
      if (file == null || closed) {
        hold();
        return;
      }
      String next = createNext();
      List<String> names = list();
      // If the old file outlasted the new one's creation, no rival can have seen neither.
      file = names.contains(file) ? next : null;
      if (file == null) {
        log.failed("its file was removed");
      }
      deleteAll(deadAmong(names));
    } catch (NoSuchFileException gone) {
      log.failed("the folder is gone");
    } catch (IOException | RuntimeException unavailable) {
      log.failed(String.valueOf(unavailable.getMessage()));
    }
  }

  private String createNext() throws IOException {
    String name = server + Long.toHexString(++renewal);
    owners.resolve(name).create(new byte[0]);
    return name;
  }

  private List<String> list() throws IOException {
    try {
      long startMillis = monotonicMillis.getAsLong();
      // Other programs leave hidden files in any folder.
      List<String> names = owners.list().stream().filter(name -> !name.startsWith(".")).toList();
      if (file != null && names.contains(file)) {
        log.held(startMillis, holdersAmong(names));
      }
      return names;
    } catch (IOException e) {
      // While the store was down, the owner could not renew its claim either.
      firstSeenMillis.clear();
      throw e;
    }
  }

  private List<Long> holdersAmong(List<String> names) {
    return names.stream()
        .filter(name -> !isRival(name))
        .map(name -> name.split("_", -1))
        .filter(fields -> fields.length == 4 && fields[2].matches("[0-9a-f]{1,16}"))
        .map(fields -> Long.parseUnsignedLong(fields[2], 16))
        .distinct()
        .toList();
  }

  private boolean isRival(String name) {
    return !name.startsWith(cluster);
  }

  private List<String> deadAmong(List<String> names) throws IOException {
    long nowMillis = monotonicMillis.getAsLong();
    firstSeenMillis.keySet().retainAll(Set.copyOf(names));
    List<String> dead = new ArrayList<>();
    for (String name : names) {
      long ageMillis = nowMillis - firstSeenMillis.computeIfAbsent(name, first -> nowMillis);
      if (!name.equals(file) && isDead(name, ageMillis)) {
        dead.add(name);
      }
    }
    return dead;
  }

  private boolean isDead(String name, long ageMillis) throws IOException {
    String[] fields = name.split("_", -1);
    if (fields.length == 1) {
      return !isLocked(owners.resolve(name));
    }
    return name.startsWith(server) || ageMillis > EXPIRY_MILLIS || ProcessMark.hasEnded(fields[1]);
  }

  /** Folders of release 0.1.0 have files that a running server keeps locked instead. */
  private static boolean isLocked(Location file) throws IOException {
    if (!(file instanceof LocalLocation local)) {
      return false;
    }
    try (FileChannel channel = FileChannel.open(local.path(), StandardOpenOption.WRITE)) {
      return channel.tryLock() == null;
    } catch (NoSuchFileException releasedMeanwhile) {
      return false;
    }
  }

  private void deleteAll(List<String> names) throws IOException {
    for (String name : names) {
      owners.resolve(name).delete();
    }
  }

  private synchronized void release() {
    file = null;
    try {
      deleteAll(list().stream().filter(name -> name.startsWith(server)).toList());
    } catch (IOException unavailable) {
      // The claim expires by itself.
    }
  }

  /** Does not wait long for a store that hangs. */
  @Override
  public void close() {
    if (!closed) {
      closed = true;
      CompletableFuture<Void> released = CompletableFuture.runAsync(this::release, thread);
      thread.shutdown();
      released.completeOnTimeout(null, RELEASE_MILLIS, TimeUnit.MILLISECONDS).join();
    }
  }
}
