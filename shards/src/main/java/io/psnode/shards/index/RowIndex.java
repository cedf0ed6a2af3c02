package io.psnode.shards.index;

import io.psnode.api.internal.Keys;
import io.psnode.shards.memory.Arena;
import java.util.Arrays;
import java.util.List;

/**
 * Finds the {@link Entry} of a hash, usually with one cache miss, and lists entries in hash order.
 *
 * <p>A hash's <em>place</em> stretches the shard's range of hashes over 64 bits. Its leading bits
 * pick a {@link Segment} from a directory, as in extendible hashing. Segments grow in small steps
 * and split when large, so the index stays about three quarters full and no resize copies more than
 * a megabyte. An entry's address holds until {@link #version} changes.
 */
public final class RowIndex {
  private static final int SPLIT_COUNT = 32_000;
  private static final int MAX_DEPTH = 16;
  private static final int MIN_HOMES = 8;
  private static final int TAIL_SLOTS = 64;
  private static final int SHRINKS_AT_ONCE = 4;
  private static final int MIN_PRESIZED_ROWS = 1_000;
  private static final double FRESH_LOAD = 0.7;
  private static final double PRESIZED_LOAD = 0.76;

  /** How full a segment may get when there is no memory to grow it. */
  private static final double MAX_LOAD = 0.92;

  private final Arena arena;
  private final Segments segments;
  private final long firstHash;
  private final long lastOffset;
  private final long stretch;
  private Segment[] directory = {};
  private int depth;
  private long size;
  private long version;
  private long plan;
  private long presizedRows;

  public RowIndex(Arena arena, int shard, int shardCount) {
    this.arena = arena;
    this.firstHash = Hashes.firstOf(shard, shardCount);
    this.lastOffset = Hashes.firstOf(shard + 1, shardCount) - 1 - firstHash;
    this.stretch = (1L << 43) / ((lastOffset >>> 32) + 1);
    this.segments = new Segments(arena, this::place, firstHash);
  }

  public long size() {
    return size;
  }

  public long bytes() {
    return segments.bytes();
  }

  public long version() {
    return version;
  }

  /** While this holds, the former address of an entry is still that of a slot of this index. */
  public long generation() {
    return segments.generation();
  }

  public long firstHash() {
    return firstHash;
  }

  public long lastHash() {
    return firstHash + lastOffset;
  }

  /**
   * Whether the hash belongs to this shard. Shards' ranges start and end at multiples of 2^32, so
   * the upper 32 bits decide.
   */
  public boolean covers(long hash) {
    return (hash - firstHash) >>> 32 <= lastOffset >>> 32;
  }

  /** Turns keys into their hashes. Returns the position of one that is not covered, or -1. */
  public int hashAll(long[] keys, int from, int to) {
    for (int i = from; i < to; i++) {
      keys[i] = Keys.hash(keys[i]);
    }
    for (int i = from; i < to; i++) {
      if (!covers(keys[i])) {
        return i;
      }
    }
    return -1;
  }

  /** The address at which a search for this hash begins; 0 if there is nothing to search. */
  public long homeOf(long hash) {
    if (size == 0 || !covers(hash)) {
      return 0;
    }
    long place = place(hash);
    return directory[slotOf(place)].home(place);
  }

  long place(long hash) {
    return ((hash - firstHash) >>> 11) * stretch;
  }

  private int slotOf(long place) {
    return (int) ((place >>> 1) >>> (63 - depth));
  }

  public boolean hasSegments() {
    return directory.length > 0;
  }

  Segment segmentOf(long hash) {
    return directory[slotOf(place(hash))];
  }

  /** Takes in the entries that an {@link IndexMerge} has added to a segment. */
  void merged(Segment segment, int count, long top) {
    segment.count += count;
    segment.top = top;
    size += count;
    version++;
  }

  /** The entry of a hash of this shard, or 0. */
  public long find(long hash) {
    if (size == 0) {
      return 0;
    }
    long entry = seek(hash);
    return Entry.holds(entry, hash) ? entry : 0;
  }

  long seek(long hash) {
    long place = place(hash);
    Segment segment = directory[slotOf(place)];
    return segment.seek(segment.home(place), Entry.orderOf(hash));
  }

  /** Finds many at once, in stages, so that their cache misses overlap. Returns how many miss. */
  public int findAll(Scratch scratch, int from, int to) {
    long[] hashes = scratch.hashes;
    long[] entries = scratch.entries;
    if (size == 0) {
      Arrays.fill(entries, from, to, 0);
      return to - from;
    }
    int missing = 0;
    for (int start = from; start < to; start += Scratch.SEARCH_KEYS) {
      int end = Math.min(to, start + Scratch.SEARCH_KEYS);
      findHomes(hashes, entries, start, end);
      Probes.advance(scratch, start, end);
      missing += dropMismatches(hashes, entries, start, end);
    }
    return missing;
  }

  /** As {@link #findAll}, starting from entries of this {@link #generation}, or 0 for none. */
  public int findAgain(Scratch scratch, int from, int to) {
    long[] hashes = scratch.hashes;
    long[] entries = scratch.entries;
    Probes.touch(scratch, from, to);
    int missing = 0;
    for (int i = Probes.firstMismatch(hashes, entries, from, to);
        i < to;
        i = Probes.firstMismatch(hashes, entries, i + 1, to)) {
      entries[i] = find(hashes[i]);
      missing += entries[i] == 0 ? 1 : 0;
    }
    return missing;
  }

  private void findHomes(long[] hashes, long[] entries, int from, int to) {
    for (int i = from; i < to; i++) {
      long place = place(hashes[i]);
      entries[i] = directory[slotOf(place)].home(place);
    }
  }

  /** Nearly all keys have been found, and a loop that does nothing else passes them quickly. */
  private int dropMismatches(long[] hashes, long[] entries, int from, int to) {
    int missing = 0;
    for (int i = Probes.firstMismatch(hashes, entries, from, to);
        i < to;
        i = Probes.firstMismatch(hashes, entries, i + 1, to)) {
      // It may lie beyond the probes, or differ in the last bit, which they cannot see.
      entries[i] =
          Entry.order(entries[i]) < Entry.orderOf(hashes[i]) ? seek(hashes[i]) : entries[i];
      if (!Entry.holds(entries[i], hashes[i])) {
        entries[i] = 0;
        missing++;
      }
    }
    return missing;
  }

  /** Lists the entries from {@code hash} on, in order. Returns fewer than asked only at the end. */
  int list(long hash, long[] entries, int max) {
    if (size == 0) {
      return 0;
    }
    int count = 0;
    int slot = slotOf(place(hash));
    long entry = seek(hash);
    while (true) {
      Segment segment = directory[slot];
      for (long end = segment.end(); entry < end && count < max; entry += Entry.BYTES) {
        entries[count] = entry;
        count += Entry.occupancy(entry);
      }
      slot = (slot | (span(segment) - 1)) + 1;
      if (count == max || slot == directory.length) {
        return count;
      }
      entry = directory[slot].address;
    }
  }

  /**
   * Lays the index out for a snapshot of so many rows, if memory allows. They come mostly in hash
   * order, and would pile up at the start of segments that are sized for the rows so far.
   */
  public void presize(long rows, long limit) {
    if (rows < MIN_PRESIZED_ROWS || rows <= presizedRows || rows < 2 * size) {
      return;
    }
    presizedRows = rows;
    int bits = presizedDepth(rows);
    Segment[] sized = new Segment[1 << bits];
    for (int slot = 0; slot < sized.length; slot++) {
      Segment segment =
          segments.allocate((int) ((rows >> bits) / PRESIZED_LOAD), TAIL_SLOTS, bits, limit);
      if (segment == null) {
        Arrays.stream(sized, 0, slot).forEach(segments::free);
        return;
      }
      sized[slot] = segment;
    }
    List<Segment> old = Arrays.stream(directory).distinct().toList();
    directory = sized;
    depth = bits;
    size = 0;
    version++;
    for (Segment segment : old) {
      for (long entry = segment.address; entry < segment.end(); entry += Entry.BYTES) {
        if (!Entry.isEmpty(entry)) {
          insert(Entry.hash(entry), Entry.row(entry), Entry.stamp(entry));
        }
      }
      segments.free(segment);
    }
  }

  private static int presizedDepth(long rows) {
    return Math.min(MAX_DEPTH, Long.SIZE - Long.numberOfLeadingZeros(rows / SPLIT_COUNT));
  }

  /**
   * The most memory that so many rows take, if they are loaded after {@code presize(announced)}.
   */
  public static long bytesToLoad(long rows, long announced) {
    if (announced < MIN_PRESIZED_ROWS) {
      // Rows that come in hash order pile up, and the segment doubles to hold them.
      return rows == 0
          ? 0
          : (4 * rows + Math.min(4 * rows + 3 * MIN_HOMES, 4 * TAIL_SLOTS)) * Entry.BYTES;
    }
    int bits = presizedDepth(Math.max(rows, announced));
    boolean fits = rows <= announced + announced / 64;
    double homes =
        fits
            ? (announced >> bits) / PRESIZED_LOAD
            : 1.1 * (Math.max(rows, announced) >> bits) / FRESH_LOAD;
    return Arena.wholeLines(Segments.bytesOf((int) homes, TAIL_SLOTS)) << bits;
  }

  /**
   * Starts reserving room for another write, and forgets the keys that {@link #expect} was told of.
   */
  public void startPlan() {
    plan++;
  }

  /** Makes room for one more new key of this plan, if the arena stays within {@code limit}. */
  public boolean expect(long hash, long limit) {
    if (directory.length == 0) {
      Segment first = segments.allocate(MIN_HOMES, MIN_HOMES, 0, limit);
      if (first == null) {
        return false;
      }
      directory = new Segment[] {first};
    }
    long place = place(hash);
    Segment segment = directory[slotOf(place)];
    if (segment.plan != plan) {
      boolean large = segment.count > SPLIT_COUNT && segment.depth < MAX_DEPTH;
      if (large && segment.count >= segment.growAboveCount - segment.count / 64) {
        split(segment, place, limit);
        segment = directory[slotOf(place)];
      }
      segment.plan = plan;
      segment.expected = 0;
    }
    int wanted = segment.count + segment.expected + 1;
    if (wanted > segment.growAboveCount) {
      // Small segments double, because their memory matters less than the time to copy them.
      int homes = wanted < 2_000 ? 2 * segment.homes : homesFor(wanted);
      if (!resize(segment, slotOf(place), homes, TAIL_SLOTS, limit)
          && wanted > segment.homes * MAX_LOAD) {
        return false;
      }
    }
    directory[slotOf(place)].expected++;
    return true;
  }

  /** Adds a hash that is absent. It goes past the budget only if the key was not expected. */
  public long insert(long hash, int row, int stamp) {
    if (directory.length == 0) {
      expect(hash, Arena.NO_LIMIT);
    }
    long place = place(hash);
    while (true) {
      Segment segment = directory[slotOf(place)];
      long entry = segment.seek(segment.home(place), Entry.orderOf(hash));
      if (segment.count < segment.homes && segment.vacate(entry)) {
        Entry.set(entry, hash, row, stamp);
        segment.count++;
        size++;
        version++;
        return entry;
      }
      int tail = 2 * (segment.slots - segment.homes);
      resize(segment, slotOf(place), homesFor(segment.count + 1), tail, Arena.NO_LIMIT);
    }
  }

  public void remove(long entry) {
    Segment segment = directory[slotOf(place(Entry.hash(entry)))];
    long gap = entry;
    for (long next = gap + Entry.BYTES;
        !Entry.isEmpty(next) && segment.home(place(Entry.hash(next))) < next;
        next += Entry.BYTES) {
      Entry.copy(next, gap);
      gap = next;
    }
    Entry.clear(gap);
    segment.count--;
    size--;
    version++;
  }

  /** Shrinks a few segments that are mostly empty. Returns whether there may be more. */
  public boolean shrinkSome() {
    int shrunk = 0;
    for (int slot = 0; slot < directory.length; slot += span(directory[slot])) {
      Segment segment = directory[slot];
      if (segment.homes > 4 * TAIL_SLOTS
          && segment.count < segment.homes / 3
          && resize(segment, slot, homesFor(segment.count), TAIL_SLOTS, arena.budget())
          && ++shrunk == SHRINKS_AT_ONCE) {
        return true;
      }
    }
    return false;
  }

  public void clear() {
    for (int slot = 0; slot < directory.length; slot += span(directory[slot])) {
      segments.free(directory[slot]);
    }
    directory = new Segment[0];
    depth = 0;
    presizedRows = 0;
    size = 0;
    version++;
  }

  private static int homesFor(int count) {
    return Math.max(MIN_HOMES, (int) (count / FRESH_LOAD));
  }

  private int span(Segment segment) {
    return 1 << (depth - segment.depth);
  }

  private boolean resize(Segment old, int slot, int homes, int tail, long limit) {
    Segment fresh = segments.rebuild(old.address, old.end(), homes, tail, old.depth, limit);
    if (fresh == null) {
      return false;
    }
    fresh.plan = old.plan;
    fresh.expected = old.expected;
    publish(fresh, slot & -span(old));
    segments.free(old);
    return true;
  }

  /**
   * A table's shards reach their first splits within a few calls, before the JIT has seen one. So
   * this links no lambda, and hashes only a few entries.
   */
  private void split(Segment old, long place, long limit) {
    long middle = old.home(Long.MIN_VALUE >>> old.depth);
    while (!Entry.isEmpty(middle) && place(Entry.hash(middle)) << old.depth >= 0) {
      middle += Entry.BYTES;
    }
    int lowCount = old.countBefore(middle);
    int deeper = old.depth + 1;
    int highHomes = homesFor(old.count - lowCount);
    Segment low =
        segments.rebuild(old.address, middle, homesFor(lowCount), TAIL_SLOTS, deeper, limit);
    if (low == null) {
      return;
    }
    Segment high = segments.rebuild(middle, old.end(), highHomes, TAIL_SLOTS, deeper, limit);
    if (high == null) {
      segments.free(low);
      return;
    }
    if (deeper > depth) {
      Segment[] halved = directory;
      directory = new Segment[2 * halved.length];
      for (int slot = 0; slot < directory.length; slot++) {
        directory[slot] = halved[slot / 2];
      }
      depth = deeper;
    }
    int first = slotOf(place) & -span(old);
    publish(low, first);
    publish(high, first + span(low));
    segments.free(old);
  }

  private void publish(Segment segment, int firstSlot) {
    Arrays.fill(directory, firstSlot, firstSlot + span(segment), segment);
    version++;
  }
}
