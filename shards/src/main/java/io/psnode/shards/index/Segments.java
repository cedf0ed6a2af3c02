package io.psnode.shards.index;

import io.psnode.api.internal.Keys;
import io.psnode.shards.memory.Arena;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/** Makes and frees the segments of one {@link RowIndex}, and counts their memory. */
final class Segments {
  private static final AtomicLong GENERATIONS = new AtomicLong();

  private final Arena arena;
  private final LongUnaryOperator placeOf;
  private long jitterSeed;
  private long bytes;
  private long generation = GENERATIONS.incrementAndGet();

  Segments(Arena arena, LongUnaryOperator placeOf, long jitterSeed) {
    this.arena = arena;
    this.placeOf = placeOf;
    this.jitterSeed = jitterSeed;
  }

  long bytes() {
    return bytes;
  }

  /** Changes whenever a segment is freed. No two indexes ever have the same. */
  long generation() {
    return generation;
  }

  /** A new segment with the entries that lie between two addresses. */
  @Nullable Segment rebuild(long from, long to, int homes, int tail, int bits, long limit) {
    Segment fresh = allocate(homes, tail, bits, limit);
    if (fresh == null) {
      return null;
    }
    long next = fresh.address;
    for (long entry = from; entry < to; entry += Entry.BYTES) {
      if (!Entry.isEmpty(entry)) {
        next = Math.max(next, fresh.home(placeOf.applyAsLong(Entry.hash(entry))));
        if (next == fresh.firstEndSlot()) {
          free(fresh);
          return rebuild(from, to, homes, 4 * tail, bits, limit);
        }
        Entry.copy(entry, next);
        next += Entry.BYTES;
        fresh.count++;
      }
    }
    fresh.top = next;
    return fresh;
  }

  @Nullable Segment allocate(int homes, int tail, int bits, long limit) {
    int tailSlots = Math.min(tail, homes);
    long wanted = bytesOf(homes, tailSlots);
    long address = arena.allocate(wanted, limit);
    if (address == 0) {
      return null;
    }
    bytes += Arena.wholeLines(wanted);
    int slots = (int) (Arena.wholeLines(wanted) / Entry.BYTES);
    double jitter = (Keys.hash(jitterSeed++) >>> 11) * 0x1p-53;
    return new Segment(
        address, slots, slots - tailSlots - Segment.END_SLOTS, bits, 0.79 + 0.06 * jitter);
  }

  static long bytesOf(int homes, int tailSlots) {
    long bytes = (long) (homes + tailSlots + Segment.END_SLOTS) * Entry.BYTES;
    return bytes > 3 * Arena.UNIT_BYTES ? Arena.wholeUnits(bytes - Arena.UNIT_BYTES / 4) : bytes;
  }

  void free(Segment segment) {
    arena.free(segment.address, segment.bytes());
    bytes -= segment.bytes();
    generation = GENERATIONS.incrementAndGet();
  }
}
