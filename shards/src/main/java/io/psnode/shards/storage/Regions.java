package io.psnode.shards.storage;

import io.psnode.shards.storage.Holes.Hole;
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

  private record Region(long allocation, long bytes) {}

  private final Map<Long, Region> regions = new HashMap<>();
  private final Holes holes = new Holes();
  private long mappedBytes;

  /** Regions that {@link #mapAhead} has counted as mapped, and will offer within milliseconds. */
  private int arriving;

  // The newest region, and the first of its huge pages that no thread has claimed.
  private long newestStart;
  private long newestEnd;
  private long unclaimed;

  /** Returns 0 if no hole fits and a new region would pass {@code maxMappedBytes}. */
  long take(long bytes, long maxMappedBytes) {
    long address;
    long firstPage;
    long end;
    synchronized (this) {
      address = carve(bytes, maxMappedBytes);
      firstPage = unclaimed;
      end = claimPagesFor(address, bytes);
    }
    faultIn(firstPage, end);
    return address;
  }

  private long carve(long bytes, long maxMappedBytes) {
    while (true) {
      long address = holes.take(bytes);
      if (address != 0) {
        return address;
      } else if (bytes <= maxMappedBytes - mappedBytes) {
        addRegionFor(bytes, maxMappedBytes);
      } else if (arriving == 0) {
        return 0;
      } else {
        try {
          wait();
        } catch (InterruptedException stopped) {
          Thread.currentThread().interrupt();
          return 0;
        }
      }
    }
  }

  private void addRegionFor(long bytes, long maxMappedBytes) {
    long usual = mappedBytes < HugePages.BYTES ? mappedBytes + SMALLEST_BYTES : LARGEST_BYTES;
    long size = Math.max(bytes, Math.min(usual, maxMappedBytes - mappedBytes) & -SMALLEST_BYTES);
    newestStart = map(size);
    newestEnd = newestStart + (size < MIN_HUGE_BYTES ? 0 : size);
    unclaimed = newestStart;
    holes.add(newestStart, size);
  }

  /**
   * Threads that meet on an untouched huge page each have Linux clear one, and all but one are
   * thrown away. So one thread claims each page, a page ahead of the blocks. Returns where its
   * claim ends. Its block keeps the region from being freed meanwhile.
   */
  private long claimPagesFor(long address, long bytes) {
    if (address >= newestStart && address < newestEnd) {
      long needed = (address + bytes + HugePages.BYTES - 1) & -HugePages.BYTES;
      unclaimed = Math.max(unclaimed, Math.min(newestEnd, needed + HugePages.BYTES));
    }
    return unclaimed;
  }

  /** Adds a free region and faults its huge pages in, unless that would pass the limit. */
  boolean mapAhead(long maxMappedBytes) {
    long start;
    synchronized (this) {
      if (LARGEST_BYTES > maxMappedBytes - mappedBytes) {
        return false;
      }
      start = map(LARGEST_BYTES);
      arriving++;
    }
    faultIn(start, start + LARGEST_BYTES);
    synchronized (this) {
      arriving--;
      notifyAll();
      holes.add(start, LARGEST_BYTES);
    }
    return true;
  }

  synchronized void give(long address, long bytes) {
    freeIfWholeRegion(holes.add(address, bytes));
  }

  /** Frees what {@link #mapAhead} has added in vain. */
  synchronized void freeUnused() {
    holes.atLeast(LARGEST_BYTES).forEach(this::freeIfWholeRegion);
  }

  synchronized long mappedBytes() {
    return mappedBytes;
  }

  synchronized void freeAll() {
    regions.values().forEach(region -> Memory.free(region.allocation()));
    regions.clear();
  }

  private void freeIfWholeRegion(Hole hole) {
    Region region = regions.get(hole.address);
    if (region != null && region.bytes() == hole.bytes) {
      holes.remove(hole);
      regions.remove(hole.address);
      mappedBytes -= region.bytes();
      newestEnd = hole.address == newestStart ? newestStart : newestEnd;
      Memory.free(region.allocation());
    }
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

  private static void faultIn(long from, long to) {
    for (long page = from; page < to; page += HugePages.BYTES) {
      Memory.faultIn(page);
    }
  }
}
