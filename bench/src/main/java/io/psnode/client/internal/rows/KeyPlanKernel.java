package io.psnode.client.internal.rows;

import java.util.Arrays;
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

/** Nanoseconds for the client to find one key's shard and its repeats. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 5, time = 1)
@Fork(1)
@OperationsPerInvocation(KeyPlanKernel.KEYS)
public class KeyPlanKernel {
  static final int KEYS = 8_192;
  private static final int SHARDS = 32;

  /** Keys are drawn from so many, so the smaller number makes most of them repeat. */
  @Param({"4000000", "2000"})
  public int rows;

  private final KeyPlan plan = new KeyPlan();
  private final long[][] batches = new long[64][];
  private int turn;

  @Setup
  public void draw() {
    SplittableRandom random = new SplittableRandom(1);
    Arrays.setAll(batches, i -> random.longs(KEYS, 0, rows).toArray());
  }

  @Benchmark
  public int[] sort() {
    turn = (turn + 1) % batches.length;
    plan.sort(batches[turn], SHARDS);
    return plan.starts;
  }
}
