package io.psnode.shards.kernel;

import static java.lang.invoke.MethodType.methodType;

import com.sun.management.ThreadMXBean;
import io.psnode.shards.memory.Memory;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The dot products of one vector with many rows, in float32. They run as scalar code until {@link
 * #compile} has warmed up the {@link DotKernel}. The two round differently.
 */
public final class DotProducts {
  private static final int ROUNDS = 350;
  private static final int TRIAL_ROWS = 8;
  private static final int TRIAL_BYTES = 8 * VectorApi.BYTES;

  // Not a constant, or the JIT would inline the kernel into its callers, where it may fail to
  // vectorize it.
  private static volatile @Nullable MethodHandle compiled;

  private DotProducts() {}

  /** Reads {@code bytes}, a multiple of {@link VectorApi#BYTES}, of the query and of each row. */
  public static void compute(
      long rows, int count, int rowBytes, long query, int bytes, float[] into) {
    run(compiled, rows, count, rowBytes, query, bytes, into);
  }

  private static void run(
      @Nullable MethodHandle kernel,
      long rows,
      int count,
      int rowBytes,
      long query,
      int bytes,
      float[] into) {
    if (kernel == null) {
      for (int i = 0; i < count; i++) {
        into[i] = scalar(rows + (long) i * rowBytes, query, bytes);
      }
      return;
    }
    try {
      kernel.invokeExact(rows, count, rowBytes, query, bytes, into);
    } catch (RuntimeException | Error unchecked) {
      throw unchecked;
    } catch (Throwable impossible) {
      throw new AssertionError(impossible);
    }
  }

  private static float scalar(long row, long query, int bytes) {
    float sum = 0;
    for (long at = 0; at < bytes; at += 16) {
      sum +=
          (product(row, query, at) + product(row, query, at + 4))
              + (product(row, query, at + 8) + product(row, query, at + 12));
    }
    return sum;
  }

  private static float product(long row, long query, long at) {
    return Memory.getFloat(row + at) * Memory.getFloat(query + at);
  }

  /**
   * Gets the kernel compiled, and uses it from then on. Returns false if it still allocates after
   * two minutes, or computes anything else than the scalar code.
   *
   * @throws LinkageError if this JVM or this processor lacks what it needs
   */
  public static boolean compile() throws InterruptedException, ReflectiveOperationException {
    var type =
        methodType(void.class, long.class, int.class, int.class, long.class, int.class)
            .appendParameterTypes(float[].class);
    MethodHandle kernel = MethodHandles.lookup().findStatic(DotKernel.class, "compute", type);
    long rows = Memory.allocate(TRIAL_ROWS * TRIAL_BYTES);
    try {
      // Small whole numbers add up alike in any order.
      for (int i = 0; i < TRIAL_ROWS * TRIAL_BYTES / Float.BYTES; i++) {
        Memory.putFloat(rows + (long) Float.BYTES * i, (float) (i * i % 23 - 11));
      }
      float[] products = new float[TRIAL_ROWS];
      for (int round = 0; !runsWithoutGarbage(kernel, rows, products); round++) {
        if (round == ROUNDS) {
          return false;
        }
        Thread.sleep(2L * round); // The compiler may have a long queue.
      }
      float[] expected = new float[TRIAL_ROWS];
      run(null, rows, TRIAL_ROWS, TRIAL_BYTES, rows, TRIAL_BYTES, expected);
      compiled = Arrays.equals(products, expected) ? kernel : null;
      return compiled != null;
    } finally {
      Memory.free(rows);
    }
  }

  /** The shapes vary, so that the JIT specializes for none. The largest comes last. */
  private static boolean runsWithoutGarbage(MethodHandle kernel, long rows, float[] products) {
    ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
    long before = threads.getCurrentThreadAllocatedBytes();
    for (int bytes = VectorApi.BYTES; bytes <= TRIAL_BYTES; bytes += VectorApi.BYTES) {
      for (int count = 1; count <= TRIAL_ROWS; count++) {
        run(kernel, rows, count, TRIAL_BYTES, rows, bytes, products);
      }
    }
    return before > 0 && threads.getCurrentThreadAllocatedBytes() == before;
  }
}
