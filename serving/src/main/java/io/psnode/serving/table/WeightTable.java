package io.psnode.serving.table;

import static io.psnode.serving.table.WeightPages.NO_ROW;

import io.netty.util.AbstractReferenceCounted;
import io.psnode.shards.memory.Arena;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * One table's weights, for one writing thread and any number of readers. A reader sees each row
 * whole. Locks are held for a few rows at a time, so neither side holds the other up for long.
 *
 * <p>The memory is native, and is freed at the last {@link #release}.
 */
public final class WeightTable extends AbstractReferenceCounted {
  private static final int MAX_BATCH_ROWS = 64;
  private static final int MAX_BATCH_WEIGHTS = 1 << 14;

  /** Sums of float32 products may overflow for longer rows, so a search must not trust them. */
  private static final double MAX_TRUSTED_LENGTH = 1e37;

  /** One page of a scan, and the cursor of the next. */
  public record KeyPage(long[] keys, long cursor, boolean ended) {}

  final WeightType type;
  final int dim;
  final WeightPages pages;
  final Lock reading;
  private final Lock writing;
  private final long expectedRows;
  private final int batchRows;
  private final RowCodec encoder;
  private final float[] decoded;
  private final BitSet unconfirmed = new BitSet();
  private KeyIndex index;
  private volatile int size;
  private volatile long bytes;

  /** It takes memory only as rows arrive. Its index then starts with room for those expected. */
  public WeightTable(Arena arena, WeightType type, int dim, long expectedRows) {
    ReentrantReadWriteLock lock = new ReentrantReadWriteLock();
    this.reading = lock.readLock();
    this.writing = lock.writeLock();
    this.type = type;
    this.dim = dim;
    this.expectedRows = expectedRows;
    this.batchRows = Math.min(MAX_BATCH_ROWS, MAX_BATCH_WEIGHTS / dim);
    this.encoder = new RowCodec(type, dim);
    this.decoded = new float[dim];
    this.pages = new WeightPages(arena, type, dim);
    this.index = new KeyIndex(arena, pages);
  }

  public WeightType type() {
    return type;
  }

  public long size() {
    return size;
  }

  public long bytes() {
    return bytes;
  }

  /** About the memory that it would take with so many rows. */
  public long bytesFor(long rows) {
    return rows == 0 ? 0 : pages.bytesFor(rows) + KeyIndex.bytesFor(rows);
  }

  /** How many keys to give {@link #read} at a time. */
  public int batchRows() {
    return batchRows;
  }

  /**
   * Copies the rows of the first {@code count} keys, and leaves the places of absent ones alone.
   */
  public void read(long[] keys, int count, float[] into, boolean[] found) {
    RowCodec codec = new RowCodec(type, dim);
    int[] rows = new int[Math.min(count, batchRows)];
    for (int first = 0; first < count; first += batchRows) {
      int batch = Math.min(batchRows, count - first);
      reading.lock();
      try {
        index.findAll(keys, first, batch, rows);
        for (int i = 0; i < batch; i++) {
          found[first + i] = rows[i] != NO_ROW;
          if (rows[i] != NO_ROW) {
            codec.decode(pages.weights(rows[i]), pages.scale(rows[i]), into, (first + i) * dim);
          }
        }
      } finally {
        reading.unlock();
      }
    }
  }

  /** Start at cursor 0. A cursor is valid on every replica. */
  public KeyPage scan(long cursor, int maxKeys) {
    List<Long> keys;
    reading.lock();
    try {
      keys = index.keysFrom(cursor, maxKeys + 1);
    } finally {
      reading.unlock();
    }
    boolean ended = keys.size() <= maxKeys;
    return new KeyPage(
        keys.stream().limit(maxKeys).mapToLong(Long::longValue).toArray(),
        ended ? 0 : KeyIndex.hash(keys.get(maxKeys)),
        ended);
  }

  /** Returns false if some new rows were left out, for want of memory. */
  public boolean put(long[] keys, float[] values) {
    if (values.length != (long) keys.length * dim) {
      throw new IllegalArgumentException(values.length + " values for " + keys.length + " keys");
    }
    boolean whole = true;
    int[] rows = new int[batchRows];
    for (int first = 0; first < keys.length; first += batchRows) {
      int count = Math.min(batchRows, keys.length - first);
      // Only this thread changes the index, so it may search and copy it without the lock.
      index.findAll(keys, first, count, rows);
      int absent = 0;
      for (int i = 0; i < count; i++) {
        absent += rows[i] == NO_ROW ? 1 : 0;
      }
      growIndexFor((long) size + absent);
      writing.lock();
      try {
        for (int i = 0; i < count; i++) {
          int row = rows[i] != NO_ROW ? rows[i] : findOrAdd(keys[first + i]);
          if (row != NO_ROW) {
            store(row, values, (first + i) * dim);
          }
          whole &= row != NO_ROW;
        }
      } finally {
        writing.unlock();
      }
    }
    bytes = pages.bytes() + index.bytes();
    return whole;
  }

  private void growIndexFor(long rows) {
    KeyIndex old = index;
    KeyIndex grown = old.holds(rows) ? null : old.grownFor(Math.max(rows, expectedRows));
    if (grown != null) {
      writing.lock();
      try {
        index = grown;
      } finally {
        writing.unlock();
      }
      old.free();
    }
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // There is one writer.
  private int findOrAdd(long key) {
    int row = index.find(key);
    if (row == NO_ROW && index.holds(size + 1L) && (row = pages.allocate(key)) != NO_ROW) {
      index.insert(key, row);
      size++;
    }
    return row;
  }

  private void store(int row, float[] values, int from) {
    float scale = encoder.encode(values, from, pages.weights(row));
    encoder.decode(pages.weights(row), scale, decoded, 0);
    double length = Math.sqrt(exactDot(decoded, decoded));
    pages.describe(
        row, length > MAX_TRUSTED_LENGTH ? Float.POSITIVE_INFINITY : (float) length, scale);
    unconfirmed.clear(row);
  }

  /** In float64, where products of float32 values neither round nor overflow. */
  static double exactDot(float[] a, float[] b) {
    double even = 0;
    double odd = 0;
    int i = 0;
    for (; i + 1 < a.length; i += 2) {
      even += (double) a[i] * b[i];
      odd += (double) a[i + 1] * b[i + 1];
    }
    return even + odd + (i < a.length ? (double) a[i] * b[i] : 0);
  }

  public void delete(long[] keys) {
    for (long key : keys) {
      if (index.find(key) != NO_ROW) {
        remove(key);
      }
    }
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // There is one writer.
  private void remove(long key) {
    writing.lock();
    try {
      pages.free(index.remove(key));
      size--;
    } finally {
      writing.unlock();
    }
  }

  /**
   * Starts to replace all rows in place, which needs no second copy and never shows an empty table.
   * {@link #endSnapshot} deletes those that have not been put since.
   */
  public void startSnapshot() {
    unconfirmed.set(0, pages.rowsUsed());
  }

  /** Does nothing unless a snapshot is under way. */
  public void endSnapshot() {
    unconfirmed.stream().filter(row -> !pages.isFree(row)).forEach(row -> remove(pages.key(row)));
    unconfirmed.clear();
  }

  @Override
  protected void deallocate() {
    index.free();
    pages.freeAll();
  }

  @Override
  public WeightTable touch(Object hint) {
    return this;
  }
}
