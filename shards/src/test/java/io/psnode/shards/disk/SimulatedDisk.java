package io.psnode.shards.disk;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.NoSuchFileException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * A disk in memory that keeps only the promises of {@link Disk}. At a power cut, each unsynced
 * sector and each unsynced change of a name is kept or lost by itself.
 */
public final class SimulatedDisk implements Disk {
  /** The process has died in the middle of a call. */
  public static final class Crash extends RuntimeException {
    Crash() {
      super(null, null, false, false);
    }
  }

  private static final int SECTOR_BYTES = 128;

  private final SplittableRandom random;
  private final List<Consumer<Map<String, File>>> unsyncedNames = new ArrayList<>();
  private Map<String, File> files = new TreeMap<>();
  private Map<String, File> syncedFiles = new TreeMap<>();
  private int callsUntilCrash = -1;
  private long birth = 1;

  public long capacityBytes = 1L << 40;
  public boolean syncsFail;

  public SimulatedDisk(long seed) {
    random = new SplittableRandom(seed);
  }

  /** The process dies within so many calls that change something; -1 for never. */
  public void crashAfter(int calls) {
    callsUntilCrash = calls;
  }

  public long usedBytes() {
    return files.values().stream().mapToLong(file -> file.size).sum();
  }

  /** A file's bytes as they are now, for a test to damage. */
  public byte[] contents(String name) {
    return Arrays.copyOf(files.get(name).bytes, files.get(name).size);
  }

  /** Replaces a file's bytes, as durably as if they had always been so. */
  public void overwrite(String name, byte[] contents) {
    File file = files.computeIfAbsent(name, unused -> new File());
    syncedFiles.put(name, file);
    file.bytes = contents.clone();
    file.size = contents.length;
    file.synced = contents.clone();
  }

  /** Returns false if the file is empty. */
  public boolean flipABitOf(String name) {
    File file = files.get(name);
    if (file.size == 0) {
      return false;
    }
    int at = random.nextInt(file.size);
    int bit = 1 << random.nextInt(8);
    file.bytes[at] = (byte) (file.bytes[at] ^ bit);
    if (at < file.synced.length) {
      file.synced[at] = (byte) (file.synced[at] ^ bit);
    }
    return true;
  }

  public void cutPower() {
    double kept = List.of(0.0, 0.5, 0.9, 1.0).get(random.nextInt(4));
    for (Consumer<Map<String, File>> change : unsyncedNames) {
      if (random.nextDouble() < kept) {
        change.accept(syncedFiles);
      }
    }
    unsyncedNames.clear();
    files = new TreeMap<>(syncedFiles);
    HashSet<File> seen = new HashSet<>();
    files.values().stream().filter(seen::add).forEach(file -> file.cutPower(kept));
  }

  @Override
  public List<String> list() {
    return List.copyOf(files.keySet());
  }

  @Override
  public DiskFile open(String name) throws IOException {
    File file = files.get(name);
    if (file == null) {
      throw new NoSuchFileException(name);
    }
    return file;
  }

  @Override
  public DiskFile create(String name) {
    if (files.containsKey(name)) {
      files.get(name).truncate(0);
    } else {
      File file = new File();
      changeNames(names -> names.put(name, file));
    }
    return files.get(name);
  }

  @Override
  public void rename(String from, String to) throws IOException {
    File file = (File) open(from);
    changeNames(
        names -> {
          names.remove(from);
          names.put(to, file);
        });
  }

  @Override
  public void delete(String name) {
    if (files.containsKey(name)) {
      changeNames(names -> names.remove(name));
    }
  }

  @Override
  public void syncNames() {
    maybeCrash();
    syncedFiles = new TreeMap<>(files);
    unsyncedNames.clear();
  }

  @Override
  public long birthOf(String name) {
    return birth;
  }

  /** Returns an action that makes the files what they are now, as a file system's snapshot can. */
  public Runnable snapshot() {
    Map<String, byte[]> kept = new TreeMap<>();
    list().forEach(name -> kept.put(name, contents(name)));
    return () -> {
      files.clear();
      syncedFiles.clear();
      unsyncedNames.clear();
      kept.forEach(this::overwrite);
    };
  }

  /** Returns an action that replaces the files with copies of what they are now. */
  public Runnable backup() {
    Runnable rollBack = snapshot();
    return () -> {
      rollBack.run();
      birth++;
    };
  }

  @Override
  public long freeBytes() {
    return Math.max(0, capacityBytes - usedBytes());
  }

  private void changeNames(Consumer<Map<String, File>> change) {
    maybeCrash();
    change.accept(files);
    unsyncedNames.add(change);
  }

  private void maybeCrash() {
    if (callsUntilCrash >= 0 && callsUntilCrash-- == 0) {
      throw new Crash();
    }
  }

  private final class File implements DiskFile {
    byte[] bytes = {};
    int size;
    byte[] synced = {};

    @Override
    public long size() {
      return size;
    }

    @Override
    public void read(ByteBuffer into, long at) throws IOException {
      if (at + into.remaining() > size) {
        throw new EOFException("the file ends at byte " + size);
      }
      into.put(bytes, (int) at, into.remaining());
    }

    @Override
    public void write(ByteBuffer from, long at) throws IOException {
      int wanted = from.remaining();
      long room =
          at + wanted <= size || capacityBytes >= 1L << 40 ? wanted : size - at + freeBytes();
      // The kernel copies a write page by page, so a small one is all or nothing.
      boolean torn = callsUntilCrash == 0;
      int length =
          (int) Math.max(0, Math.min(room, torn ? random.nextInt(wanted / 512 + 1) * 512 : wanted));
      if (at + length > bytes.length) {
        bytes = Arrays.copyOf(bytes, (int) Math.max(at + length, 2L * bytes.length));
      }
      from.get(bytes, (int) at, length);
      size = Math.max(size, (int) at + length);
      maybeCrash();
      if (length < wanted) {
        throw new IOException("No space left on device");
      }
    }

    @Override
    public void truncate(long newSize) {
      maybeCrash();
      size = (int) Math.min(size, newSize);
      bytes = Arrays.copyOf(bytes, size);
    }

    @Override
    public void sync() throws IOException {
      maybeCrash();
      if (syncsFail) {
        throw new IOException("Input/output error");
      }
      synced = Arrays.copyOf(bytes, size);
    }

    void cutPower(double kept) {
      int newSize = random.nextDouble() < kept ? size : synced.length;
      byte[] after = Arrays.copyOf(synced, newSize);
      for (int at = 0; at < Math.min(size, newSize); at += SECTOR_BYTES) {
        if (random.nextDouble() < kept) {
          int length = Math.min(SECTOR_BYTES, Math.min(size, newSize) - at);
          System.arraycopy(bytes, at, after, at, length);
        }
      }
      bytes = after;
      size = newSize;
      synced = after.clone();
    }

    @Override
    public void close() {}
  }
}
