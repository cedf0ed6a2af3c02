package io.psnode.shards.kernel;

import static java.lang.invoke.MethodType.methodType;

import io.psnode.shards.optimizer.PlainRule;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import org.jspecify.annotations.Nullable;

/**
 * Offers the {@link VectorKernels} once they are compiled. Uncompiled, they are a hundred times as
 * slow as the optimizers' own loops, so they are first warmed up on dummy rows.
 */
public final class InPlaceOptimizers {
  private static final int ROUNDS = 350;

  private static volatile @Nullable InPlaceOptimizers compiled;

  // Not static finals, or the JIT would inline the kernels into their callers, where it may fail to
  // vectorize them.
  private final MethodHandle sgd;
  private final MethodHandle adagrad;

  private InPlaceOptimizers() throws ReflectiveOperationException {
    MethodHandles.Lookup lookup = MethodHandles.lookup();
    MethodType type =
        methodType(void.class, long[].class, int.class, int.class, long.class, float.class);
    sgd = lookup.findStatic(VectorKernels.class, "sgd", type);
    adagrad =
        lookup.findStatic(VectorKernels.class, "adagrad", type.appendParameterTypes(float.class));
  }

  public static @Nullable InPlaceOptimizers ifCompiled() {
    return compiled;
  }

  /**
   * Gets the kernels compiled, and from then on all row stores use them. Takes about a second.
   * Returns false if they are still slow after two minutes, or compute anything else than the
   * optimizers.
   *
   * @throws LinkageError if this JVM or this processor lacks what they need
   */
  public static boolean compile() throws InterruptedException, ReflectiveOperationException {
    InPlaceOptimizers candidate = new InPlaceOptimizers();
    KernelTrial trial = new KernelTrial(candidate);
    for (int round = 0; !trial.runsWithoutGarbage(); round++) {
      if (round == ROUNDS) {
        return false;
      }
      Thread.sleep(2L * round); // The compiler may have a long queue.
    }
    if (!trial.agreesWithOptimizers()) {
      return false;
    }
    compiled = candidate;
    return true;
  }

  /** Updates rows whose weights take {@code bytes}, a multiple of {@link VectorApi#BYTES}. */
  public void apply(PlainRule rule, long[] rows, int count, int bytes, long gradients, float rate) {
    try {
      if (rule instanceof PlainRule.Adagrad settings) {
        adagrad.invokeExact(rows, count, bytes, gradients, rate, settings.eps());
      } else {
        sgd.invokeExact(rows, count, bytes, gradients, rate);
      }
    } catch (RuntimeException | Error unchecked) {
      throw unchecked;
    } catch (Throwable impossible) {
      throw new AssertionError(impossible);
    }
  }
}
