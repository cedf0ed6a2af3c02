package io.psnode.shards.memory;

import io.psnode.shards.memory.Holes.Hole;
import java.util.HashMap;
import java.util.Map;

/**
 * Carves blocks out of large regions of native memory. A region that is wholly free goes back to
 * the system. Thread-safe.
 */
final class Regions {
  private static final long SMALLEST_BYTES = 16 << 10;
  private static final long MIN_HUGE_BYTES = 2 * HugePages.BYTES;

  /** From this size on, glibc always maps and unmaps instead of keeping the memory. */
  private static final long LARGEST_BYTES = 32 << 20;

  /** More than an index's largest segment. Larger blocks are rare, and say little about gaps. */
  private static final long COMMON_BLOCK_BYTES = 2 << 20;

  private record Region(long allocation, long bytes) {}

  private final Map<Long, Region> regions = new HashMap<>();
  private final Holes holes = new Holes();
  private final long usualBytes;
  private long mappedBytes;
  private long takenBytes;

  /** How much was taken when a block last had to go beyond the usual limit; 0 once much is free. */
  private volatile long takenWhenCramped;

  /** Regions end at {@code usualBytes}, and are small beyond, so that the need for more shows. */
  Regions(long usualBytes) {
    this.usualBytes = usualBytes;
  }

  /** Returns 0 if no hole fits and a new region would pass {@code maxMappedBytes}. */
  synchronized long take(long bytes, long maxMappedBytes) {
    long address = holes.take(bytes);
    if (address == 0 && bytes <= maxMappedBytes - mappedBytes) {
      if (bytes <= COMMON_BLOCK_BYTES && bytes > usualBytes - mappedBytes) {
        takenWhenCramped = takenBytes;
      }
      addRegionFor(bytes, maxMappedBytes);
      address = holes.take(bytes);
    }
    takenBytes += address == 0 ? 0 : bytes;
    return address;
  }

  /**
   * Whether gaps have used up the usual limit. That lasts until a good part is given back, since
   * every block that is replaced by a larger one leaves a hole for a moment.
   */
  boolean fragmented() {
    return takenWhenCramped > 0;
  }

  private void addRegionFor(long bytes, long maxMappedBytes) {
    long usual = mappedBytes < HugePages.BYTES ? mappedBytes + SMALLEST_BYTES : LARGEST_BYTES;
    long room =
        Math.min(
            maxMappedBytes - mappedBytes, Math.max(usualBytes / 128, usualBytes - mappedBytes));
    long regionBytes = Math.max(bytes, Math.min(usual, room) & -SMALLEST_BYTES);
    holes.add(map(regionBytes), regionBytes);
  }

  synchronized void give(long address, long bytes) {
    freeIfWholeRegion(holes.add(address, bytes));
    takenBytes -= bytes;
    if (takenBytes < takenWhenCramped - takenWhenCramped / 16) {
      takenWhenCramped = 0;
    }
  }

  synchronized long mappedBytes() {
    return mappedBytes;
  }

  synchronized void freeAll() {
    regions.values().forEach(this::unmap);
    regions.clear();
  }

  private void freeIfWholeRegion(Hole hole) {
    Region region = regions.get(hole.address);
    if (region != null && region.bytes() == hole.bytes) {
      holes.remove(hole);
      regions.remove(hole.address);
      unmap(region);
    }
  }

  private void unmap(Region region) {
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
