package io.psnode.shards.store;

import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Section;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.rows.Records;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Rows as they were before one sync step, in native memory that counts towards the budget.
 *
 * <p>They lie in blocks, each a pull's section followed by its answer: keys, weights, and which
 * rows existed. The first block to name a key counts. In place of a push's step and rate, a block's
 * header has its table's step number before and after the sync step. Snapshots store these bytes.
 */
final class KeptRows {
  /** A table's own step number, by which its rows expire, before and after the sync step. */
  record TableSteps(long before, long after) {}

  private static final int STEP_AFTER = Section.RATE;

  private final Arena arena;
  private final Map<Integer, TableSteps> tables = new HashMap<>();
  private long address;
  private ByteBuffer bytes = Records.wrap(new byte[0]);
  private int indexedBytes;

  /** The number of the sync step. */
  long step;

  KeptRows(Arena arena) {
    this.arena = arena;
  }

  static int blockBytes(int count, int width) {
    return (int)
        (Section.requestBytes(Section.PULL, Section.FLOAT32, count, width)
            + Section.replyBytes(Section.PULL, Section.FLOAT32, Section.WANT_FOUND, count, width));
  }

  static int blockBytes(ByteBuffer blocks, int at) {
    return blockBytes(Section.count(blocks, at), Section.width(blocks, at));
  }

  static void putHeader(ByteBuffer blocks, int at, int table, int count, int width, long before) {
    Section.putHeader(
        blocks,
        at,
        table,
        Section.PULL,
        Section.FLOAT32,
        Section.WANT_FOUND,
        count,
        width,
        0,
        before);
  }

  static void putStepAfter(ByteBuffer blocks, int at, long after) {
    blocks.putLong(at + STEP_AFTER, after);
  }

  /** The bytes so far, until the next change. */
  ByteBuffer contents() {
    return bytes.slice(0, bytes.position());
  }

  int length() {
    return bytes.position();
  }

  /** The tables of the step. */
  Map<Integer, TableSteps> tables() {
    for (; indexedBytes < length(); indexedBytes += blockBytes(bytes, indexedBytes)) {
      tables.putIfAbsent(
          Section.table(bytes, indexedBytes),
          new TableSteps(
              Section.step(bytes, indexedBytes), bytes.getLong(indexedBytes + STEP_AFTER)));
    }
    return tables;
  }

  /** Starts over, in the same memory if that suits so many bytes. */
  void reset(long newStep, int expectedBytes) {
    step = newStep;
    tables.clear();
    indexedBytes = 0;
    bytes.clear();
    if (expectedBytes > bytes.capacity() || expectedBytes < bytes.capacity() / 8) {
      free();
      resize(expectedBytes);
    }
  }

  void append(byte[] more, int from) {
    int count = more.length - from;
    if (count > bytes.remaining()) {
      resize(length() + count);
    }
    bytes.put(more, from, count);
  }

  /** Never refused: a backup must keep whatever its primary does. */
  private void resize(int neededBytes) {
    long roomy = neededBytes + neededBytes / 4L + 1;
    int capacity =
        (int) (roomy < Arena.UNIT_BYTES ? Arena.wholeLines(roomy) : Arena.wholeUnits(roomy));
    long larger = arena.allocate(capacity, Arena.NO_LIMIT);
    ByteBuffer moved = Memory.view(larger, capacity).order(ByteOrder.LITTLE_ENDIAN).put(contents());
    free();
    address = larger;
    bytes = moved;
  }

  void free() {
    if (address != 0) {
      arena.free(address, bytes.capacity());
      address = 0;
      bytes = Records.wrap(new byte[0]);
    }
  }

  /** Puts the kept rows into the answer at {@code outAt} to the pull at {@code at}. */
  void overwrite(ByteBuffer in, int at, ByteBuffer out, int outAt) {
    Map<Long, List<Integer>> placesOfKey = new HashMap<>();
    for (int place = 0; place < Section.count(in, at); place++) {
      long key = in.getLong(at + Records.keyAt(place));
      placesOfKey.computeIfAbsent(key, any -> new ArrayList<>(1)).add(place);
    }
    for (int block = 0; block < length(); block += blockBytes(bytes, block)) {
      int rows =
          Section.table(bytes, block) == Section.table(in, at) ? Section.count(bytes, block) : 0;
      for (int row = 0; row < rows; row++) {
        List<Integer> places = placesOfKey.remove(bytes.getLong(block + Records.keyAt(row)));
        for (int place : places == null ? List.<Integer>of() : places) {
          copyRow(block, row, in, at, out, outAt, place);
        }
      }
    }
  }

  private void copyRow(
      int block, int row, ByteBuffer in, int at, ByteBuffer out, int outAt, int place) {
    int rows = Section.count(bytes, block);
    int width = Section.width(bytes, block);
    int weightsAt = block + Records.keyAt(rows);
    byte found =
        bytes.get(weightsAt + (int) Section.valueBytes(Section.FLOAT32, rows, width) + row);
    int element = Section.element(in, at);
    int flags = Section.flags(in, at);
    boolean zeros = found == 0 && (flags & Section.MISSING_AS_ZEROS) != 0;
    for (int column = 0; column < width; column++) {
      float weight = zeros ? 0 : bytes.getFloat(weightsAt + Float.BYTES * (row * width + column));
      int index = place * width + column;
      if (element == Section.FLOAT32) {
        out.putFloat(outAt + Float.BYTES * index, weight);
      } else {
        out.putShort(outAt + Short.BYTES * index, HalfFloats.narrow(element, weight));
      }
    }
    if ((flags & Section.WANT_FOUND) != 0) {
      out.put(
          outAt + (int) Section.valueBytes(element, Section.count(in, at), width) + place, found);
    }
  }
}
