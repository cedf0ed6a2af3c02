package io.psnode.shards.store;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.rows.Records;
import io.psnode.shards.table.TableRules;
import java.nio.ByteBuffer;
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

/** Nanoseconds to pull one row, or to push to it with Adagrad, with no network. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 5, time = 1)
@Fork(1)
@OperationsPerInvocation(RowKernel.KEYS)
public class RowKernel {
  /** One shard's part of a call of 8,192 keys, on 32 shards. */
  static final int KEYS = 256;

  @Param("4000000")
  public int rows;

  @Param({"16", "64"})
  public int dim;

  private final RowStore store = new RowStore(new Arena(Long.MAX_VALUE), 0, 1);
  private final SplittableRandom random = new SplittableRandom(1);
  private ByteBuffer pull = ByteBuffer.allocate(0);
  private ByteBuffer push = pull;
  private ByteBuffer reply = pull;

  @Setup
  public void fill() {
    TableSpec spec = TableSpec.sparse("t", dim).optimizer(Optimizer.adagrad(0.01));
    store.define(TableRules.normalize(TableDef.of(spec).withId(1)));
    pull = Records.allocate(1, Section.PULL, KEYS, dim, 0);
    push = Records.allocate(1, Section.PUSH, KEYS, dim, 0);
    reply = Records.wrap(new byte[(int) Section.replyBytes(pull, 0)]);
    for (int i = 0; i < KEYS * dim; i++) {
      push.putFloat(Records.keyAt(KEYS) + Float.BYTES * i, random.nextFloat() - 0.5f);
    }
    for (int batch = 0; batch < rows / KEYS; batch++) {
      for (int i = 0; i < KEYS; i++) {
        push.putLong(Records.keyAt(i), (long) batch * KEYS + i);
      }
      store.write(push, 0, push.limit(), 0);
    }
  }

  /** Each key comes from a class of its own modulo KEYS, so they are distinct. */
  private void drawKeys(ByteBuffer section) {
    int batches = rows / KEYS;
    for (int i = 0; i < KEYS; i++) {
      section.putLong(Records.keyAt(i), (long) random.nextInt(batches) * KEYS + i);
    }
  }

  @Benchmark
  public ByteBuffer pull() {
    drawKeys(pull);
    store.read(pull, 0, pull.limit(), reply, 0);
    return reply;
  }

  @Benchmark
  public byte[] pushAdagrad() {
    drawKeys(push);
    return store.write(push, 0, push.limit(), 0);
  }
}
