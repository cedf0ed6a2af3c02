package io.psnode.shards.memory;

import io.psnode.shards.memory.Holes.Hole;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/**
 * Carves blocks out of large regions of native memory. A region that is wholly free goes back to
 * the system.
 */
final class Regions {
  private static final long SMALLEST_BYTES = 16 << 10;
  private static final long MIN_HUGE_BYTES = 2 * HugePages.BYTES;

  /** From this size on, glibc always maps and unmaps instead of keeping the memory. */
  private static final long LARGEST_BYTES = 32 << 20;

  private static final Duration LONGEST_PAUSE = Duration.ofMillis(8);

  private record Region(long allocation, long bytes) {}

  private final Map<Long, Region> regions = new HashMap<>();
  private final Holes holes = new Holes();
  private final FreshPages fresh;
  private long mappedBytes;

  /** {@link FreshPages} gets regions ahead of need only within {@code budgetBytes}. */
  Regions(long budgetBytes, Duration idleTimeout) {
    this.fresh =
        new FreshPages(
            () -> addRegionEarly(budgetBytes), HugePages::fetch, idleTimeout, LONGEST_PAUSE);
  }

  /** Returns 0 if no hole fits and a new region would pass {@code maxMappedBytes}. */
  long take(long bytes, long maxMappedBytes) {
    fresh.pace();
    synchronized (this) {
      long address = carve(bytes, maxMappedBytes);
      if (address != 0) {
        fresh.reach(address, bytes);
      }
      return address;
    }
  }

  private long carve(long bytes, long maxMappedBytes) {
    long address = holes.take(bytes);
    if (address == 0 && bytes <= maxMappedBytes - mappedBytes) {
      addRegionFor(bytes, maxMappedBytes);
      address = holes.take(bytes);
    }
    return address;
  }

  private void addRegionFor(long bytes, long maxMappedBytes) {
    long usual = mappedBytes < HugePages.BYTES ? mappedBytes + SMALLEST_BYTES : LARGEST_BYTES;
    addRegion(Math.max(bytes, Math.min(usual, maxMappedBytes - mappedBytes) & -SMALLEST_BYTES));
  }

  /** A store that has been emptied meanwhile needs none. */
  private synchronized void addRegionEarly(long maxMappedBytes) {
    if (!regions.isEmpty() && LARGEST_BYTES <= maxMappedBytes - mappedBytes) {
      addRegion(LARGEST_BYTES);
    }
  }

  private void addRegion(long bytes) {
    long start = map(bytes);
    holes.add(start, bytes);
    if (bytes >= MIN_HUGE_BYTES) {
      fresh.add(start, bytes);
    }
  }

  synchronized void give(long address, long bytes) {
    freeIfWholeRegion(holes.add(address, bytes));
  }

  synchronized long mappedBytes() {
    return mappedBytes;
  }

  synchronized void freeAll() {
    regions.forEach(this::unmap);
    regions.clear();
  }

  private void freeIfWholeRegion(Hole hole) {
    Region region = regions.get(hole.address);
    if (region != null && region.bytes() == hole.bytes) {
      holes.remove(hole);
      regions.remove(hole.address);
      unmap(hole.address, region);
    }
  }

  private void unmap(long start, Region region) {
    fresh.forget(start, region.bytes());
    mappedBytes -= region.bytes();
    Memory.free(region.allocation());
  }

  private long map(long bytes) {
    long alignment = bytes >= MIN_HUGE_BYTES ? HugePages.BYTES : Memory.LINE_BYTES;
    long allocation = Memory.allocate(bytes + alignment);
    // Always skipping a little keeps regions apart, so that no hole spans two.
    long start = (allocation + alignment) & -alignment;
    if (alignment == HugePages.BYTES) {
      HugePages.advise(start, bytes);
    }
    regions.put(start, new Region(allocation, bytes));
    mappedBytes += bytes;
    return start;
  }
}
