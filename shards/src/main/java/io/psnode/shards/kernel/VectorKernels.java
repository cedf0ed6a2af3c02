package io.psnode.shards.kernel;

import java.lang.invoke.MethodHandle;

/**
 * The plain optimizers on rows where they lie, eight floats at a time. Each rounds exactly as its
 * {@link io.psnode.shards.optimizer.UpdateRule} does, so copies agree whichever way they take. The
 * optimizing compiler makes one instruction of each handle; until then, each call allocates.
 */
final class VectorKernels {
  private static final MethodHandle LOAD;
  private static final MethodHandle STORE;
  private static final MethodHandle BROADCAST;
  private static final MethodHandle ADD;
  private static final MethodHandle SUBTRACT;
  private static final MethodHandle MULTIPLY;
  private static final MethodHandle DIVIDE;
  private static final MethodHandle ROOT;

  static {
    try {
      VectorApi api = new VectorApi();
      LOAD = api.load();
      STORE = api.store();
      BROADCAST = api.broadcast();
      ADD = api.binary("add");
      SUBTRACT = api.binary("sub");
      MULTIPLY = api.binary("mul");
      DIVIDE = api.binary("div");
      ROOT = api.unary("sqrt");
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("this JVM gives no access to vector instructions", e);
    }
  }

  private VectorKernels() {}

  /** Each row starts with {@code bytes} of weights. The gradients lie one after another. */
  static void sgd(long[] rows, int count, int bytes, long gradients, float rate) throws Throwable {
    Object rates = BROADCAST.invokeExact(rate);
    long from = gradients;
    for (int i = 0; i < count; i++) {
      for (long at = rows[i], end = at + bytes; at < end; at += VectorApi.BYTES) {
        Object step = MULTIPLY.invokeExact(rates, LOAD.invokeExact(from));
        STORE.invokeExact(at, SUBTRACT.invokeExact(LOAD.invokeExact(at), step));
        from += VectorApi.BYTES;
      }
    }
  }

  /** The same, where as many bytes of summed squares follow the weights. */
  static void adagrad(long[] rows, int count, int bytes, long gradients, float rate, float eps)
      throws Throwable {
    Object rates = BROADCAST.invokeExact(rate);
    Object epsilons = BROADCAST.invokeExact(eps);
    long from = gradients;
    for (int i = 0; i < count; i++) {
      for (long at = rows[i], end = at + bytes; at < end; at += VectorApi.BYTES) {
        Object gradient = LOAD.invokeExact(from);
        Object square = MULTIPLY.invokeExact(gradient, gradient);
        Object squares = ADD.invokeExact(LOAD.invokeExact(at + bytes), square);
        Object divisor = ADD.invokeExact(ROOT.invokeExact(squares), epsilons);
        Object step = DIVIDE.invokeExact(MULTIPLY.invokeExact(rates, gradient), divisor);
        Object weights = SUBTRACT.invokeExact(LOAD.invokeExact(at), step);
        STORE.invokeExact(at + bytes, squares);
        STORE.invokeExact(at, weights);
        from += VectorApi.BYTES;
      }
    }
  }
}
