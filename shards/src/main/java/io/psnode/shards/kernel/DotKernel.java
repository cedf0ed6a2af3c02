package io.psnode.shards.kernel;

import java.lang.invoke.MethodHandle;

/**
 * Dot products, eight floats at a time. As in {@link VectorKernels}, a handle is an instruction.
 */
final class DotKernel {
  private static final MethodHandle LOAD;
  private static final MethodHandle ADD;
  private static final MethodHandle MULTIPLY;
  private static final MethodHandle SUM;

  static {
    try {
      VectorApi api = new VectorApi();
      LOAD = api.load();
      ADD = api.binary("add");
      MULTIPLY = api.binary("mul");
      SUM = api.sumOfLanes();
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("this JVM gives no access to vector instructions", e);
    }
  }

  private DotKernel() {}

  static void compute(long rows, int count, int rowBytes, long query, int bytes, float[] into)
      throws Throwable {
    for (int i = 0; i < count; i++) {
      long row = rows + (long) i * rowBytes;
      Object sums = MULTIPLY.invokeExact(LOAD.invokeExact(row), LOAD.invokeExact(query));
      for (long at = VectorApi.BYTES; at < bytes; at += VectorApi.BYTES) {
        Object products =
            MULTIPLY.invokeExact(LOAD.invokeExact(row + at), LOAD.invokeExact(query + at));
        sums = ADD.invokeExact(products, sums);
      }
      into[i] = (float) SUM.invokeExact(sums);
    }
  }
}
