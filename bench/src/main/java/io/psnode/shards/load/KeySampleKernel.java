package io.psnode.shards.load;

import io.psnode.api.internal.Section;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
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

/** Nanoseconds that measuring a shard's load adds to each key of a request. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 5, time = 1)
@Fork(1)
@OperationsPerInvocation(KeySampleKernel.KEYS)
public class KeySampleKernel {
  static final int KEYS = 256;
  private static final int SHARDS = 32;

  /** The whole cluster's traffic. It sets how fast the shard's clock goes. */
  @Param({"1000000", "10000000"})
  public long keysPerSecond;

  private final ShardLoad load = new ShardLoad(SHARDS);
  private final ByteBuffer pull =
      ByteBuffer.allocate((int) Section.requestBytes(Section.PULL, Section.FLOAT32, KEYS, 1))
          .order(ByteOrder.LITTLE_ENDIAN);
  private long requests;

  @Setup
  public void draw() {
    Section.putHeader(pull, 0, 1, Section.PULL, Section.FLOAT32, 0, KEYS, 1, 0, 0);
    SplittableRandom random = new SplittableRandom(1);
    for (int i = 0; i < KEYS; i++) {
      pull.putLong(Section.HEADER_BYTES + Long.BYTES * i, random.nextLong());
    }
  }

  @Benchmark
  public void sample() {
    load.add(pull, 0, pull.limit(), ++requests * KEYS * SHARDS * 1_000 / keysPerSecond);
  }
}
