package io.psnode.shards.snapshot;

import static io.psnode.shards.store.Requests.push;
import static io.psnode.shards.store.Requests.table;
import static io.psnode.shards.store.Requests.write;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.store.RowStore;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A checkpoint's cut of a shard whose rows are overwritten faster than they are taken. */
class CaptureTest {
  private static final TableDef TABLE =
      table(1, TableSpec.sparse("t", 16).optimizer(Optimizer.adagrad(1)));
  private static final int BATCH_KEYS = 500;
  private static final int BATCHES = 160;

  /** Under the smaller budget, the buffer is too small to keep a whole chunk waiting. */
  @ParameterizedTest
  @ValueSource(ints = {14, 1_024})
  void itShowsItsInstantAndNeverHoldsWritesAfterATake(int budgetMib) {
    List<ByteBuffer> pushes = IntStream.range(0, BATCHES).mapToObj(CaptureTest::batch).toList();
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    SpareChunks spare = new SpareChunks();
    try (RowStore store = new RowStore(new Arena((long) budgetMib << 20), 0, 1);
        RowStore copy = new RowStore(new Arena(1 << 30), 0, 1)) {
      store.define(TABLE);
      copy.define(TABLE);
      pushes.forEach(push -> write(store, push));
      long digest = store.digest(1);

      long garbageBytes = 0;
      Capture capture = store.capture(List.of(1), 0, List.of());
      for (int next = 0; ; ) {
        garbageBytes -= threads.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < 7; i++) {
          write(store, pushes.get(next++ % BATCHES));
        }
        List<byte[]> chunks = capture.take(spare, 1);
        garbageBytes += threads.getCurrentThreadAllocatedBytes();
        if (chunks == null) {
          break;
        }
        assertThat(store.congested()).isFalse();
        chunks.forEach(copy::install);
        chunks.forEach(spare::give);
      }

      assertThat(copy.digest(1)).isEqualTo(digest).isNotEqualTo(store.digest(1));
      if (budgetMib > 14) {
        assertThat(garbageBytes / (BATCH_KEYS * BATCHES)).as("for each row").isLessThan(40);
      }
    }
  }

  private static ByteBuffer batch(int number) {
    long first = (long) number * BATCH_KEYS;
    return push(TABLE, 1, LongStream.range(first, first + BATCH_KEYS).toArray());
  }
}
