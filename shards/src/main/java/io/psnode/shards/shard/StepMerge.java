package io.psnode.shards.shard;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Section;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Merges the pieces of a sync step into one push for each table. Floats are added in the order of
 * the pieces, so the result does not depend on when they arrived. A table that is assigned instead
 * takes each row from the first piece that has it.
 */
final class StepMerge {
  /** The merged step travels to backups as one frame. */
  static final long MAX_BYTES = 256 << 20;

  private StepMerge() {}

  /**
   * The pieces must have passed storage's check. The first to name a table gives its rate and step.
   */
  static ByteBuffer merge(List<ShardRequest> pieces, int divisor) {
    Map<Integer, Sums> tables = new TreeMap<>();
    long bytes = 0;
    for (ShardRequest piece : pieces) {
      ByteBuffer in = piece.in();
      for (int at = piece.from(); at < piece.to(); at += (int) Section.requestBytes(in, at)) {
        int header = at;
        Sums sums = tables.computeIfAbsent(Section.table(in, at), id -> new Sums(in, header));
        bytes += sums.add(in, at);
        if (bytes > MAX_BYTES) {
          throw ErrorCode.INVALID.refusal(
              "a sync step may bring one shard "
                  + MAX_BYTES
                  + " bytes of distinct rows; use more shards, or smaller steps");
        }
      }
    }
    int length = (int) tables.values().stream().mapToLong(Sums::bytes).sum();
    ByteBuffer merged = ByteBuffer.allocate(length).order(ByteOrder.LITTLE_ENDIAN);
    int at = 0;
    for (Sums sums : tables.values()) {
      sums.writeTo(merged, at, divisor);
      at += (int) sums.bytes();
    }
    return merged;
  }

  /** One table's gradients by key, in the order that keys first appear. */
  private static final class Sums {
    private final int table;
    private final int op;
    private final int width;
    private final int flags;
    private final double rate;
    private final long step;
    private long[] keys = new long[4];
    private float[] values;

    /** Open addressing: a row number plus one, or 0 for an empty slot. */
    private int[] slots = new int[8];

    private int count;

    Sums(ByteBuffer in, int at) {
      table = Section.table(in, at);
      op = Section.op(in, at);
      width = Section.width(in, at);
      flags = Section.flags(in, at);
      rate = Section.rate(in, at);
      step = Section.step(in, at);
      values = new float[keys.length * width];
    }

    /** Returns by how many bytes the merged section grew. */
    long add(ByteBuffer in, int at) {
      if (Section.op(in, at) != op) {
        throw ErrorCode.INVALID.refusal("a sync step cannot both push to a table and assign it");
      }
      long before = count == 0 ? 0 : bytes();
      int element = Section.element(in, at);
      int rows = Section.count(in, at);
      int keysAt = at + Section.HEADER_BYTES;
      int valueAt = keysAt + Long.BYTES * rows;
      for (int i = 0; i < rows; i++) {
        int known = count;
        int start = rowOf(in.getLong(keysAt + Long.BYTES * i)) * width;
        if (op == Section.ASSIGN) {
          for (int column = 0; count > known && column < width; column++) {
            values[start + column] = valueOf(in, valueAt, i * width + column, element);
          }
        } else if (element == Section.FLOAT32) {
          for (int column = 0; column < width; column++) {
            values[start + column] += in.getFloat(valueAt + Float.BYTES * column);
          }
          valueAt += Float.BYTES * width;
        } else {
          for (int column = 0; column < width; column++, valueAt += Short.BYTES) {
            values[start + column] += HalfFloats.widen(element, in.getShort(valueAt));
          }
        }
      }
      return bytes() - before;
    }

    private static float valueOf(ByteBuffer in, int valuesAt, int index, int element) {
      return element == Section.FLOAT32
          ? in.getFloat(valuesAt + Float.BYTES * index)
          : HalfFloats.widen(element, in.getShort(valuesAt + Short.BYTES * index));
    }

    long bytes() {
      return Section.requestBytes(Section.PUSH, Section.FLOAT32, count, width);
    }

    void writeTo(ByteBuffer out, int at, int divisor) {
      for (int i = 0; op == Section.PUSH && i < count * width; i++) {
        values[i] /= divisor;
      }
      Section.putHeader(out, at, table, op, Section.FLOAT32, flags, count, width, rate, step);
      int keysAt = at + Section.HEADER_BYTES;
      out.position(keysAt).asLongBuffer().put(keys, 0, count);
      out.position(keysAt + Long.BYTES * count).asFloatBuffer().put(values, 0, count * width);
      out.position(0);
    }

    private int rowOf(long key) {
      int slot = slotOf(key);
      if (slots[slot] == 0) {
        if (count == keys.length) {
          grow();
          slot = slotOf(key);
        }
        keys[count++] = key;
        slots[slot] = count;
      }
      return slots[slot] - 1;
    }

    private int slotOf(long key) {
      int slot = (int) Keys.hash(key) & (slots.length - 1);
      while (slots[slot] != 0 && keys[slots[slot] - 1] != key) {
        slot = (slot + 1) & (slots.length - 1);
      }
      return slot;
    }

    private void grow() {
      keys = Arrays.copyOf(keys, 2 * count);
      values = Arrays.copyOf(values, keys.length * width);
      slots = new int[2 * keys.length];
      for (int row = 0; row < count; row++) {
        slots[slotOf(keys[row])] = row + 1;
      }
    }
  }
}
