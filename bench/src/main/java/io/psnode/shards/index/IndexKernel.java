package io.psnode.shards.index;

import io.psnode.api.internal.Keys;
import io.psnode.shards.memory.Arena;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** Nanoseconds to find one key's entry. It shares the package of the index, which is not public. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 5, time = 1)
@Fork(1)
@OperationsPerInvocation(IndexKernel.KEYS)
public class IndexKernel {
  static final int KEYS = 256;

  @Param("4000000")
  public int rows;

  private final RowIndex index = new RowIndex(new Arena(Long.MAX_VALUE), 0, 1);
  private final SplittableRandom random = new SplittableRandom(1);

  @Setup
  public void fill() {
    for (int row = 0; row < rows; row++) {
      index.startPlan();
      index.expect(Keys.hash(row), Arena.NO_LIMIT);
      index.insert(Keys.hash(row), row, 0);
    }
  }

  @Benchmark
  public long oneByOne() {
    long sum = 0;
    for (int i = 0; i < KEYS; i++) {
      sum += index.find(Keys.hash(random.nextInt(rows)));
    }
    return sum;
  }

  @Benchmark
  public int staged() {
    Scratch scratch = Scratch.get();
    scratch.reserveKeys(KEYS);
    for (int i = 0; i < KEYS; i++) {
      scratch.hashes[i] = Keys.hash(random.nextInt(rows));
    }
    return index.findAll(scratch, 0, KEYS);
  }
}
