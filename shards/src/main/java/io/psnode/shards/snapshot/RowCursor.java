package io.psnode.shards.snapshot;

import io.psnode.shards.index.Entry;
import io.psnode.shards.index.Hashes;
import io.psnode.shards.index.IndexWalk;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowMap;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * A snapshot's copy-on-write cursor over one {@link RowMap}. A row is still <em>owed</em> to the
 * snapshot if the walk has not passed it and its stamp is no newer than the snapshot. So the cursor
 * need not remember which rows it preserved early: the write that caused that also stamped the row.
 */
final class RowCursor implements RowMap.Observer {
  /** Bounds the time of one call when few rows qualify. */
  private static final int MAX_VISITS = 1 << 15;

  private final RowMap map;
  private final int tableId;
  private final int op;
  private final long startTick;
  private final long startRows;
  private final long maxAgeAtStart;
  private final IndexWalk walk;
  private final PreservedChunks preserved;
  private final int recordBytes;
  private final int chunkRows;

  private long[] found = {};
  private long[] keys = {};
  private byte[] records = {};
  private int count;
  private boolean abandoned;

  /** Covers the rows written in the last {@code ticks}. Full chunks go to {@code preserved}. */
  RowCursor(RowMap map, int tableId, int op, long ticks, PreservedChunks preserved) {
    this.map = map;
    this.tableId = tableId;
    this.op = op;
    this.startTick = map.tick;
    this.startRows = map.size();
    this.maxAgeAtStart = ticks - 1;
    this.walk = new IndexWalk(map.index, map.index.firstHash());
    this.preserved = preserved;
    this.recordBytes = Records.STAMP_BYTES + map.rowBytes;
    this.chunkRows = Math.max(1, Records.CHUNK_BYTES / (Long.BYTES + recordBytes));
    map.observers.add(this);
  }

  private boolean belongs(long entry) {
    long ageAtStart = map.age(entry) - (map.tick - startTick);
    return ageAtStart >= 0 && ageAtStart <= maxAgeAtStart;
  }

  /** Saves a row that is about to change, if it is still owed. */
  @Override
  public void preserve(long entry) {
    if (walk.hasPassed(Entry.hash(entry)) || !belongs(entry)) {
      return;
    }
    if (count == keys.length) {
      resize(Math.min(chunkRows, 4 * count + 4));
    }
    keys[count] = Hashes.keyOf(Entry.hash(entry));
    copyRecord(entry, records, count * recordBytes);
    if (++count == chunkRows) {
      pack();
    }
  }

  /** Moves the saved rows to the preserved chunks, and frees the arrays that collected them. */
  void flush() {
    if (count > 0) {
      pack();
    }
    if (keys.length > 0) {
      resize(0);
    }
  }

  private void pack() {
    IntFunction<byte[]> arrays = count == chunkRows ? preserved.arrays : byte[]::new;
    ByteBuffer chunk = Records.allocate(tableId, op, count, recordBytes / 4, 0, arrays);
    Records.putExpectedRows(chunk, startRows);
    chunk.position(Records.keyAt(0)).asLongBuffer().put(keys, 0, count);
    chunk.put(Records.keyAt(count), records, 0, count * recordBytes);
    preserved.add(Records.unwrap(chunk));
    count = 0;
  }

  private void resize(int rows) {
    preserved.collectingBytes += (long) (rows - keys.length) * (Long.BYTES + recordBytes);
    keys = Arrays.copyOf(keys, rows);
    records = Arrays.copyOf(records, rows * recordBytes);
  }

  /** The next untouched rows, which may be none; or null at the end. */
  byte @Nullable [] next(IntFunction<byte[]> arrays) {
    if (abandoned || walk.ended()) {
      return null;
    }
    if (found.length == 0) {
      found = new long[(int) Math.min(chunkRows, map.size() + 1)];
    }
    int size = 0;
    for (int visits = 0; size < found.length && visits < MAX_VISITS && !walk.ended(); ) {
      int listed = walk.next(Math.min(Scratch.STAGE_KEYS, found.length - size));
      visits += listed;
      for (int i = 0; i < listed; i++) {
        if (belongs(walk.entries[i])) {
          found[size++] = walk.entries[i];
        }
      }
    }
    return encode(found, size, arrays);
  }

  private byte[] encode(long[] entries, int size, IntFunction<byte[]> arrays) {
    Scratch scratch = Scratch.get();
    ByteBuffer chunk = Records.allocate(tableId, op, size, recordBytes / 4, 0, arrays);
    Records.putExpectedRows(chunk, startRows);
    for (int start = 0; start < size; start += Scratch.STAGE_KEYS) {
      int stage = Math.min(Scratch.STAGE_KEYS, size - start);
      for (int i = 0; i < stage; i++) {
        scratch.rows[i] = map.address(entries[start + i]);
      }
      scratch.touchRows(stage, map.rowBytes);
      for (int i = start; i < start + stage; i++) {
        chunk.putLong(Records.keyAt(i), Hashes.keyOf(Entry.hash(entries[i])));
        copyRecord(entries[i], Records.unwrap(chunk), Records.recordAt(i, size, recordBytes / 4));
      }
    }
    return Records.unwrap(chunk);
  }

  private void copyRecord(long entry, byte[] target, int at) {
    Memory.putInt(target, Memory.BYTES + at, Entry.stamp(entry));
    long rowAt = Memory.BYTES + at + Records.STAMP_BYTES;
    Memory.copy(null, map.address(entry), target, rowAt, map.rowBytes);
  }

  /** The table was dropped. */
  @Override
  public void abandon() {
    abandoned = true;
  }

  /** Whether the table was dropped while rows were still owed. */
  boolean lostRows() {
    return abandoned && !walk.ended();
  }

  void close() {
    map.observers.remove(this);
    abandoned = true;
  }
}
