package io.psnode.shards.memory;

import java.util.Locale;
import java.util.concurrent.atomic.AtomicLong;

/**
 * One server's memory budget, and the native memory that its rows and indexes live in. Thread-safe.
 *
 * <p>A primary stops taking new rows at 15/16 of the budget. The rest is for what must not fail
 * just then: backups of rows that other servers took, and the buffers of a checkpoint.
 */
public final class Arena implements AutoCloseable {
  /** Large blocks are multiples of this, so that the holes they leave can be filled exactly. */
  public static final int UNIT_BYTES = 64 << 10;

  /** The limit of an allocation that may not fail. */
  public static final long NO_LIMIT = Long.MAX_VALUE;

  private final long budgetBytes;
  private final AtomicLong usedBytes = new AtomicLong();
  private final AtomicLong reservedBytes = new AtomicLong();
  private final AtomicLong postponedWrites = new AtomicLong();
  private final AtomicLong overcommits = new AtomicLong();
  private final Regions regions;
  private volatile boolean closed;
  private final ThreadLocal<Boolean> overcommitting = ThreadLocal.withInitial(() -> false);

  public Arena(long budgetBytes) {
    this.budgetBytes = Math.min(budgetBytes, Long.MAX_VALUE / 2);
    this.regions = new Regions(maxMapped(newRowsLimit(this.budgetBytes)));
    Memory.CLEANER.register(this, regions::freeAll);
    if (budgetBytes >= 2 * HugePages.BYTES) {
      HugePages.loadInBackground();
    }
  }

  public long used() {
    return usedBytes.get();
  }

  public long budget() {
    return budgetBytes;
  }

  /** How much may be in use when rows arrive that a primary has taken already. */
  public long copiesLimit() {
    return overcommitting.get() ? NO_LIMIT : budgetBytes;
  }

  /** Lifts {@link #copiesLimit} for the calling thread, while it loads rows that it must keep. */
  public void overcommitDuring(Runnable load) {
    overcommitting.set(true);
    try {
      load.run();
    } finally {
      overcommitting.set(false);
      overcommits.incrementAndGet();
    }
  }

  /** Changes whenever {@link #overcommitDuring} has run. */
  public long overcommits() {
    return overcommits.get();
  }

  /**
   * Refuses further rows. Memory goes back to the system as the row stores are closed, or once
   * nothing refers to them; freeing it here could pull it from under a running shard.
   */
  @Override
  public void close() {
    closed = true;
  }

  /**
   * Whether primaries should take no rows that need more memory here. Narrow rows are mostly index,
   * whose growth leaves gaps that can use up the mapped memory before the budget.
   */
  public boolean nearlyFull() {
    return used() >= newRowsLimit() || regions.fragmented();
  }

  /** How much may be in use when a primary takes new rows. */
  public long newRowsLimit() {
    return newRowsLimit(budgetBytes) - reservedBytes.get();
  }

  /** The same for any budget, with nothing reserved. */
  public static long newRowsLimit(long budgetBytes) {
    return budgetBytes - budgetBytes / 16;
  }

  /** Keeps so many more bytes, or fewer, from new rows, for a restore to load its tables into. */
  public void reserve(long bytes) {
    reservedBytes.addAndGet(bytes);
  }

  public void countPostponedWrite() {
    postponedWrites.incrementAndGet();
  }

  /** How many writes were told to come again because a restore held the memory. */
  public long postponedWrites() {
    return postponedWrites.get();
  }

  /** Counts memory that lives on the heap, unless that would pass {@code limit}. */
  public boolean tryCharge(long bytes, long limit) {
    long before = usedBytes.getAndUpdate(used -> bytes <= limit - used ? used + bytes : used);
    return bytes <= limit - before;
  }

  public void refund(long bytes) {
    usedBytes.addAndGet(-bytes);
  }

  /** A block aligned to a cache line, with any contents; or 0 if it would pass {@code limit}. */
  public long allocate(long bytes, long limit) {
    long size = wholeLines(bytes);
    if ((closed && limit != NO_LIMIT) || !tryCharge(size, limit)) {
      return 0;
    }
    long address = regions.take(size, maxMapped(limit));
    if (address == 0) {
      refund(size);
    }
    return address;
  }

  /**
   * Free gaps between blocks are resident too, so mapped memory has a limit of its own. A backup
   * has more leeway: all its indexes grow at about the same time, before its primaries know it is
   * full.
   */
  private long maxMapped(long limit) {
    long gapBytes = budgetBytes / (limit < budgetBytes ? 16 : 4);
    return limit == NO_LIMIT ? NO_LIMIT : limit + gapBytes + HugePages.BYTES;
  }

  public void free(long address, long bytes) {
    regions.give(address, wholeLines(bytes));
    refund(wholeLines(bytes));
  }

  public long mappedBytes() {
    return regions.mappedBytes();
  }

  public String describeUse() {
    return String.format(
        Locale.ROOT,
        "%.1f MiB of its %.1f MiB memory budget, whose last sixteenth is kept for backups and"
            + " checkpoints",
        used() / 0x1p20,
        budgetBytes / 0x1p20);
  }

  public static long wholeLines(long bytes) {
    return (bytes + Memory.LINE_BYTES - 1) & -Memory.LINE_BYTES;
  }

  public static long wholeUnits(long bytes) {
    return (bytes + UNIT_BYTES - 1) & -UNIT_BYTES;
  }
}
