package io.psnode.shards.memory;

import io.psnode.api.internal.Section;
import io.psnode.shards.optimizer.UpdateRule;
import java.lang.ref.Cleaner;
import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import sun.misc.Unsafe;

/**
 * Unchecked access to memory. A location is an address, or an array and an offset into it. Java 17
 * has no other way to reach memory that is freed on demand and costs no bounds checks.
 */
@SuppressWarnings("removal")
public final class Memory {
  public static final int LINE_BYTES = 64;

  /** Frees memory whose owner has become unreachable. */
  public static final Cleaner CLEANER = Cleaner.create();

  private static final Unsafe UNSAFE;
  private static final long BUFFER_ADDRESS;
  private static final long BUFFER_ARRAY;
  private static final long BUFFER_CAPACITY;

  static {
    if (ByteOrder.nativeOrder() != ByteOrder.LITTLE_ENDIAN) {
      throw new IllegalStateException("ps-node servers need a little-endian processor");
    }
    try {
      Field instance = Unsafe.class.getDeclaredField("theUnsafe");
      instance.setAccessible(true);
      UNSAFE = (Unsafe) instance.get(null);
      BUFFER_ADDRESS = offsetOf(Buffer.class.getDeclaredField("address"));
      BUFFER_CAPACITY = offsetOf(Buffer.class.getDeclaredField("capacity"));
      BUFFER_ARRAY = offsetOf(ByteBuffer.class.getDeclaredField("hb"));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("this JVM gives no access to native memory", e);
    }
  }

  public static final long FLOATS = Unsafe.ARRAY_FLOAT_BASE_OFFSET;
  public static final long LONGS = Unsafe.ARRAY_LONG_BASE_OFFSET;
  public static final long SHORTS = Unsafe.ARRAY_SHORT_BASE_OFFSET;
  public static final long BYTES = Unsafe.ARRAY_BYTE_BASE_OFFSET;

  private Memory() {}

  @SuppressWarnings("deprecation")
  private static long offsetOf(Field field) {
    return UNSAFE.objectFieldOffset(field);
  }

  public static long allocate(long bytes) {
    return UNSAFE.allocateMemory(bytes);
  }

  public static void free(long address) {
    UNSAFE.freeMemory(address);
  }

  /** A buffer over memory that stays the caller's. Its slices keep it reachable. */
  public static ByteBuffer view(long address, int bytes) {
    ByteBuffer view = ByteBuffer.allocateDirect(0);
    UNSAFE.putLong(view, BUFFER_ADDRESS, address);
    UNSAFE.putInt(view, BUFFER_CAPACITY, bytes);
    return view.clear();
  }

  /** The array behind a buffer, or null if it is direct. */
  public static @Nullable Object base(ByteBuffer buffer) {
    return UNSAFE.getObject(buffer, BUFFER_ARRAY);
  }

  /** Where a buffer's byte 0 lies, counted from its {@link #base}. */
  public static long offset(ByteBuffer buffer) {
    return UNSAFE.getLong(buffer, BUFFER_ADDRESS);
  }

  public static long getLong(long address) {
    return UNSAFE.getLong(address);
  }

  public static void putLong(long address, long value) {
    UNSAFE.putLong(address, value);
  }

  public static int getInt(long address) {
    return UNSAFE.getInt(address);
  }

  public static int getInt(@Nullable Object base, long offset) {
    return UNSAFE.getInt(base, offset);
  }

  public static void putInt(long address, int value) {
    UNSAFE.putInt(address, value);
  }

  public static void putInt(byte[] array, long offset, int value) {
    UNSAFE.putInt(array, offset, value);
  }

  public static short getShort(@Nullable Object base, long offset) {
    return UNSAFE.getShort(base, offset);
  }

  public static void putShort(long address, short value) {
    UNSAFE.putShort(address, value);
  }

  public static void putFloat(@Nullable Object base, long offset, float value) {
    UNSAFE.putFloat(base, offset, value);
  }

  public static float getFloat(long address) {
    return UNSAFE.getFloat(address);
  }

  public static void putFloat(long address, float value) {
    UNSAFE.putFloat(address, value);
  }

  public static void zero(@Nullable Object base, long offset, int bytes) {
    UNSAFE.setMemory(base, offset, bytes, (byte) 0);
  }

  /** Copies between places that may overlap. */
  public static void move(long from, long to, long bytes) {
    UNSAFE.copyMemory(from, to, bytes);
  }

  public static void copy(
      @Nullable Object source, long from, @Nullable Object target, long to, int bytes) {
    UNSAFE.copyMemory(source, from, target, to, bytes);
  }

  /** Copies {@code bytes}, a multiple of 4, from each of the rows to consecutive places. */
  public static void gather(long[] rows, int count, int skip, int bytes, float[] target) {
    // The null check lets the JIT know that the target is an array, which spares a barrier around
    // each store.
    gather(rows, count, skip, bytes, Objects.requireNonNull(target), FLOATS);
  }

  /** The same to any place. A loop of its own for the commonest row lets the JIT unroll it. */
  public static void gather(
      long[] rows, int count, int skip, int bytes, @Nullable Object target, long to) {
    if (bytes == LINE_BYTES) {
      for (int i = 0; i < count; i++) {
        copyLine(null, rows[i] + skip, target, to + (long) i * LINE_BYTES);
      }
    } else {
      for (int i = 0; i < count; i++) {
        copyRow(null, rows[i] + skip, target, to + (long) i * bytes, bytes);
      }
    }
  }

  /** The reverse of {@link #gather}. Leaves out rows whose address is 0. */
  public static void scatter(float[] source, long[] rows, int count, int skip, int bytes) {
    Objects.requireNonNull(source); // As in gather, for the JIT.
    if (bytes == LINE_BYTES) {
      for (int i = 0; i < count; i++) {
        if (rows[i] != 0) {
          copyLine(source, FLOATS + (long) i * LINE_BYTES, null, rows[i] + skip);
        }
      }
    } else {
      for (int i = 0; i < count; i++) {
        if (rows[i] != 0) {
          copyRow(source, FLOATS + (long) i * bytes, null, rows[i] + skip, bytes);
        }
      }
    }
  }

  /** Like {@link #copy}, but spares the commonest short rows the cost of a call. */
  public static void copyRow(
      @Nullable Object source, long from, @Nullable Object target, long to, int bytes) {
    if (bytes == LINE_BYTES) {
      copyLine(source, from, target, to);
    } else if (bytes == 32) {
      copyHalfLine(source, from, target, to);
    } else if (bytes == 4) {
      UNSAFE.putInt(target, to, UNSAFE.getInt(source, from));
    } else {
      UNSAFE.copyMemory(source, from, target, to, bytes);
    }
  }

  private static void copyLine(
      @Nullable Object source, long from, @Nullable Object target, long to) {
    copyHalfLine(source, from, target, to);
    copyHalfLine(source, from + 32, target, to + 32);
  }

  private static void copyHalfLine(
      @Nullable Object source, long from, @Nullable Object target, long to) {
    long first = UNSAFE.getLong(source, from);
    long second = UNSAFE.getLong(source, from + 8);
    long third = UNSAFE.getLong(source, from + 16);
    long fourth = UNSAFE.getLong(source, from + 24);
    UNSAFE.putLong(target, to, first);
    UNSAFE.putLong(target, to + 8, second);
    UNSAFE.putLong(target, to + 16, third);
    UNSAFE.putLong(target, to + 24, fourth);
  }

  public static boolean allFinite(float[] values, int from, int count) {
    return allFinite(values, FLOATS + 4L * from, count, Section.FLOAT32);
  }

  public static boolean allFinite(@Nullable Object base, long offset, long count, int element) {
    long exponents = exponentsOf(element);
    return noneCarries(base, offset, count, element, exponents & ~(exponents << 1));
  }

  /** Whether all values lie within {@link UpdateRule#MODERATE} of zero. */
  public static boolean allModerate(@Nullable Object base, long offset, long count, int element) {
    if (allBelowTwo(base, offset, count, element)) {
      return true;
    }
    return switch (element) {
      case Section.FLOAT32 -> noneCarries(base, offset, count, element, 0x3000000030000000L);
      case Section.FLOAT16 -> allFinite(base, offset, count, element);
      default -> noneCarries(base, offset, count, element, 0x3000300030003000L);
    };
  }

  /** A fast path: gradients are mostly below two, which the top bit of each exponent shows. */
  private static boolean allBelowTwo(@Nullable Object base, long offset, long count, int element) {
    int width = element == Section.FLOAT32 ? 4 : 2;
    long end = offset + (count * width & -LINE_BYTES);
    long bits = 0;
    for (long at = offset; at < end; at += LINE_BYTES) {
      bits |= orHalfLine(base, at) | orHalfLine(base, at + 32);
    }
    for (long at = end + width - 1; at < offset + count * width; at += width) {
      bits |= (long) UNSAFE.getByte(base, at) << 56;
    }
    return (bits & (width == 4 ? 0x4000000040000000L : 0x4000400040004000L)) == 0;
  }

  private static long orHalfLine(@Nullable Object base, long at) {
    return (UNSAFE.getLong(base, at) | UNSAFE.getLong(base, at + 8))
        | (UNSAFE.getLong(base, at + 16) | UNSAFE.getLong(base, at + 24));
  }

  private static long exponentsOf(int element) {
    return switch (element) {
      case Section.FLOAT32 -> 0x7F8000007F800000L;
      case Section.FLOAT16 -> 0x7C007C007C007C00L;
      default -> 0x7F807F807F807F80L;
    };
  }

  /** Adding to an exponent that is too high carries into the sign. This tests 8 bytes at once. */
  private static boolean noneCarries(
      @Nullable Object base, long offset, long count, int element, long addends) {
    long exponents = exponentsOf(element);
    long signs = (exponents << 1) & ~exponents;
    long bytes = count * (element == Section.FLOAT32 ? 4 : 2);
    long carries = 0;
    long at = offset;
    for (long end = offset + (bytes & ~31L); at < end; at += 32) {
      carries |=
          ((UNSAFE.getLong(base, at) & exponents) + addends)
              | ((UNSAFE.getLong(base, at + 8) & exponents) + addends)
              | ((UNSAFE.getLong(base, at + 16) & exponents) + addends)
              | ((UNSAFE.getLong(base, at + 24) & exponents) + addends);
    }
    for (; at < offset + bytes; at += element == Section.FLOAT32 ? 4 : 2) {
      long bits =
          element == Section.FLOAT32
              ? UNSAFE.getInt(base, at) & 0xFFFFFFFFL
              : UNSAFE.getShort(base, at) & 0xFFFFL;
      carries |= (bits & exponents) + addends;
    }
    return (carries & signs) == 0;
  }
}
