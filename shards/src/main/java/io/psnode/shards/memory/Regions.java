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

  /** About the size of an index's largest segment. */
  private static final long LARGE_BLOCK_BYTES = 1 << 20;

  private record Region(long allocation, long bytes) {}

  private final Map<Long, Region> regions = new HashMap<>();
  private final Holes holes = new Holes();
  private final long usualBytes;
  private final long stepBytes;
  private long mappedBytes;
  private volatile boolean fragmented;

  /** Beyond {@code usualBytes} it maps only a little at a time, so the need for more shows. */
  Regions(long usualBytes) {
    this.usualBytes = usualBytes;
    this.stepBytes = usualBytes / 128;
  }

  /** Returns 0 if no hole fits and a new region would pass {@code maxMappedBytes}. */
  synchronized long take(long bytes, long maxMappedBytes) {
    long address = holes.take(bytes);
    if (address == 0 && bytes <= maxMappedBytes - mappedBytes) {
      addRegionFor(bytes, maxMappedBytes);
      address = holes.take(bytes);
    }
    noteFragmentation();
    return address;
  }

  /** Whether blocks have had to go well beyond the usual limit, and the next large one will too. */
  boolean fragmented() {
    return fragmented;
  }

  private void noteFragmentation() {
    fragmented = mappedBytes - usualBytes > stepBytes && holes.largestBytes() < LARGE_BLOCK_BYTES;
  }

  private void addRegionFor(long bytes, long maxMappedBytes) {
    long usual = mappedBytes < HugePages.BYTES ? mappedBytes + SMALLEST_BYTES : LARGEST_BYTES;
    long room =
        Math.min(maxMappedBytes - mappedBytes, Math.max(stepBytes, usualBytes - mappedBytes));
    long regionBytes = Math.max(bytes, Math.min(usual, room) & -SMALLEST_BYTES);
    holes.add(map(regionBytes), regionBytes);
  }

  synchronized void give(long address, long bytes) {
    freeIfWholeRegion(holes.add(address, bytes));
    noteFragmentation();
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
