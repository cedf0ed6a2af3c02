package io.psnode.client;

import static io.psnode.client.Samples.counting;
import static io.psnode.client.Samples.keys;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import io.psnode.api.TableSpec;
import io.psnode.transport.RowsFrame;
import java.io.IOException;
import java.net.Socket;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** A node whose replies advise the client to keep little open. */
class BusyNodeTest {
  private static final int DIM = 16;
  private static final long[] KEYS = keys(6_000);

  @AutoClose private final FakeCluster cluster = new FakeCluster(1, 8);
  @AutoClose private final PsClient ps = cluster.connect();
  private final SparseTable table = ps.table(TableSpec.sparse("t", DIM));
  private final FakeNode node = cluster.nodes.get(0);

  @Test
  void aSecondFrameIsHeldBackForAMomentThoughNotUntilTheFirstIsAnswered() {
    float[] values = counting(KEYS.length * DIM);
    table.assign(KEYS, values);
    AtomicLong nanos = new AtomicLong();
    for (int round = 0; round < 5; round++) {
      node.script.add(
          reply -> {
            nanos.set(-System.nanoTime());
            return reply.putInt(RowsFrame.REPLY_FLAGS, RowsFrame.BUSY);
          });
      node.script.add(
          reply -> {
            await()
                .pollInterval(Duration.ofMillis(1))
                .atMost(Duration.ofMinutes(1))
                .until(this::anotherPullWaits);
            nanos.addAndGet(System.nanoTime());
            return reply;
          });
      table.pull(keys(1));
      assertArrayEquals(values, table.pull(KEYS));
      assertThat(Duration.ofNanos(nanos.get())).isGreaterThanOrEqualTo(Duration.ofMillis(20));
    }
  }

  private boolean anotherPullWaits() throws IOException {
    int bytes = 0;
    for (Socket socket : node.sockets) {
      bytes += socket.getInputStream().available();
    }
    return bytes > 4_000;
  }
}
