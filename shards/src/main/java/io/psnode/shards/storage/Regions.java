package io.psnode.shards.storage;

import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * Carves blocks out of large regions of native memory, by best fit, and joins them again when they
 * are freed. A region that is wholly free goes back to the system.
 */
final class Regions {
  private static final long SMALLEST_BYTES = 16 << 10;

  /** From this size on, glibc always maps and unmaps instead of keeping the memory. */
  private static final long LARGEST_BYTES = 32 << 20;

  private record Hole(long address, long bytes) {}

  private record Region(long allocation, long bytes) {}

  private final Map<Long, Region> regions = new HashMap<>();
  private final TreeMap<Long, Hole> byAddress = new TreeMap<>();
  private final TreeSet<Hole> bySize =
      new TreeSet<>(Comparator.comparingLong(Hole::bytes).thenComparingLong(Hole::address));
  private long mappedBytes;

  /** Returns 0 if no hole fits and a new region would pass {@code maxMappedBytes}. */
  synchronized long take(long bytes, long maxMappedBytes) {
    Hole hole = bySize.ceiling(new Hole(Long.MIN_VALUE, bytes));
    if (hole != null) {
      forget(hole);
    } else if (bytes <= maxMappedBytes - mappedBytes) {
      long usual = mappedBytes < HugePages.BYTES ? mappedBytes + SMALLEST_BYTES : LARGEST_BYTES;
      hole = map(Math.max(bytes, Math.min(usual, maxMappedBytes - mappedBytes) & -SMALLEST_BYTES));
    } else {
      return 0;
    }
    if (hole.bytes() > bytes) {
      remember(new Hole(hole.address() + bytes, hole.bytes() - bytes));
    }
    return hole.address();
  }

  synchronized void give(long address, long bytes) {
    long start = address;
    long end = address + bytes;
    Map.Entry<Long, Hole> before = byAddress.lowerEntry(address);
    if (before != null && before.getKey() + before.getValue().bytes() == address) {
      start = before.getKey();
      forget(before.getValue());
    }
    Hole after = byAddress.get(end);
    if (after != null) {
      end += after.bytes();
      forget(after);
    }
    Region region = regions.get(start);
    if (region != null && region.bytes() == end - start) {
      regions.remove(start);
      mappedBytes -= region.bytes();
      Memory.free(region.allocation());
    } else {
      remember(new Hole(start, end - start));
    }
  }

  synchronized long mappedBytes() {
    return mappedBytes;
  }

  synchronized void freeAll() {
    regions.values().forEach(region -> Memory.free(region.allocation()));
    regions.clear();
  }

  private Hole map(long bytes) {
    long alignment = bytes >= 2 * HugePages.BYTES ? HugePages.BYTES : Memory.LINE_BYTES;
    long allocation = Memory.allocate(bytes + alignment);
    // Always skipping a little keeps regions apart, so that no hole spans two.
    long start = (allocation + alignment) & -alignment;
    if (alignment == HugePages.BYTES) {
      HugePages.advise(start, bytes);
    }
    regions.put(start, new Region(allocation, bytes));
    mappedBytes += bytes;
    return new Hole(start, bytes);
  }

  private void remember(Hole hole) {
    byAddress.put(hole.address(), hole);
    bySize.add(hole);
  }

  private void forget(Hole hole) {
    byAddress.remove(hole.address());
    bySize.remove(hole);
  }
}
