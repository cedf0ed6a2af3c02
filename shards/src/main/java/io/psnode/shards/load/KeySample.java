package io.psnode.shards.load;

import io.psnode.api.internal.Section;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A count of the keys in some requests, and a uniform sample of them of bounded size. It takes
 * every key until it is full, then drops half and takes every second, and so on. So its work grows
 * only with the logarithm of the traffic.
 *
 * <p>One thread fills it. After that, any thread may read it.
 */
public final class KeySample {
  /** How many keys of a table are worth listing. */
  public static final int HOTTEST = 5;

  /** Even traffic yields a hot key in at most one of this many samples. */
  private static final double ODDS_AGAINST_CHANCE = 10_000;

  /** A key of the table with that id, and an estimate of how often the requests named it. */
  public record HotKey(int table, long key, long uses) {
    public static final Comparator<HotKey> HOTTEST_FIRST =
        Comparator.comparingLong(HotKey::uses).reversed().thenComparingLong(HotKey::key);
  }

  private final int capacity;
  private final SplittableRandom random;
  private long[] keys = {};
  private int[] tables = {};
  private int size;
  private long total;
  private long meanGap = 1;
  private long keysToSkip;
  private @Nullable List<HotKey> hottest;

  KeySample(int capacity, long seed) {
    this.capacity = capacity;
    this.random = new SplittableRandom(seed);
  }

  /** Counts the keys of well-formed sections. Scans, exports and pages of changes name none. */
  void add(ByteBuffer in, int from, int to) {
    for (int at = from; at < to; at += (int) Section.requestBytes(in, at)) {
      int count =
          switch (Section.op(in, at)) {
            case Section.PULL, Section.PUSH, Section.ASSIGN, Section.ADD, Section.DELETE ->
                Section.count(in, at);
            default -> 0;
          };
      long next = keysToSkip;
      // Gaps are random, since a fixed one would keep hitting the same places of equal requests.
      for (; next < count; next += random.nextLong(1, 2 * meanGap)) {
        int keyAt = at + Section.HEADER_BYTES + Long.BYTES * (int) next;
        take(Section.table(in, at), in.getLong(keyAt));
      }
      keysToSkip = next - count;
      total += count;
    }
  }

  /** How many keys the requests named. This is exact. */
  public long total() {
    return total;
  }

  /** Up to {@link #HOTTEST} keys of each table. It sorts the sample, so not on a row thread. */
  public synchronized List<HotKey> hottest() {
    if (hottest == null) {
      Map<Integer, LongStream.Builder> byTable = new HashMap<>();
      for (int i = 0; i < size; i++) {
        byTable.computeIfAbsent(tables[i], table -> LongStream.builder()).add(keys[i]);
      }
      List<HotKey> found = new ArrayList<>();
      byTable.forEach((table, drawn) -> found.addAll(hottestOf(table, drawn.build().toArray())));
      hottest = List.copyOf(found);
    }
    return hottest;
  }

  private List<HotKey> hottestOf(int table, long[] drawn) {
    Arrays.sort(drawn);
    List<HotKey> counted = new ArrayList<>();
    for (int start = 0; start < drawn.length; start = endOfRun(drawn, start)) {
      counted.add(new HotKey(table, drawn[start], endOfRun(drawn, start) - start));
    }
    counted.sort(HotKey.HOTTEST_FIRST);
    // The candidates stay out of the mean, or a key that has most of the traffic would hide in it.
    double mean = counted.stream().skip(HOTTEST).mapToLong(HotKey::uses).average().orElse(1);
    return counted.stream()
        .limit(HOTTEST)
        .filter(key -> isBeyondChance(key.uses(), mean, counted.size()))
        .map(key -> new HotKey(table, key.key(), key.uses() * total / size))
        .toList();
  }

  /**
   * Chernoff's bound on a Poisson count, for the luckiest of {@code distinct} equal keys. It holds
   * for exact counts too, since random requests name some keys twice.
   */
  private static boolean isBeyondChance(long draws, double mean, int distinct) {
    return draws * Math.log(draws / mean) - draws + mean > Math.log(ODDS_AGAINST_CHANCE * distinct);
  }

  private static int endOfRun(long[] sorted, int start) {
    int end = start + 1;
    while (end < sorted.length && sorted[end] == sorted[start]) {
      end++;
    }
    return end;
  }

  private void take(int table, long key) {
    if (size == keys.length) {
      keys = Arrays.copyOf(keys, Math.min(capacity, Math.max(64, 4 * size)));
      tables = Arrays.copyOf(tables, keys.length);
    }
    keys[size] = key;
    tables[size++] = table;
    while (size == capacity) {
      dropHalf();
    }
  }

  private void dropHalf() {
    int kept = 0;
    for (int i = 0; i < size; i++) {
      keys[kept] = keys[i];
      tables[kept] = tables[i];
      kept += random.nextInt() & 1;
    }
    size = kept;
    meanGap *= 2;
  }
}
