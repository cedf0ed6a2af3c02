package io.psnode.launcher.failover;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.launcher.bench.Footprint;
import io.psnode.launcher.cli.Jar;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** What copying one shard of 1 GiB costs its sender, under writes. bench/move runs it by name. */
final class ShardMove {
  private static final int DIM = 16;
  private static final int BATCH = 8_192;
  private static final long ROWS = (1L << 30) / (2 * DIM * Float.BYTES);

  @Test
  void aLargeShardArrivesWhole() throws IOException {
    try (ProcessCluster cluster = new ProcessCluster(1, List.of(), "--shards=1", "--memory=2g");
        PsClient ps = PsClient.connect(cluster.seeds())) {
      SparseTable table = ps.table(TableSpec.sparse("rows", DIM).optimizer(Optimizer.adagrad(1)));
      for (long first = 0; first < ROWS; first += BATCH) {
        table.push(LongStream.range(first, first + BATCH).toArray(), new float[BATCH * DIM]);
      }
      Jar sender = cluster.members.get(0);
      try (CountingClients clients =
          new CountingClients(cluster.seeds(), "counts", 2, Duration.ofMillis(5))) {
        clients.awaitProgress();
        clients.takeLongestPause();
        // Resets the high-water mark.
        Files.writeString(Path.of("/proc", "" + sender.pid(), "clear_refs"), "5");
        double before = Footprint.of(sender.pid()).residentMib();
        long start = System.nanoTime();
        cluster.add();
        cluster.awaitSettled();
        System.out.printf(
            "resident before %.0f MiB, at most %.0f MiB more; %.1f s with the receiver's start;"
                + " longest call %d ms%n",
            before,
            Footprint.of(sender.pid()).peakResidentMib() - before,
            (System.nanoTime() - start) / 1e9,
            clients.takeLongestPause().toMillis());
        sender.signal("TERM");
        assertThat(sender.exitCode()).isZero();
        cluster.members.remove(sender);
        clients.awaitProgress();
        CountingClients.Tally tally = clients.stop();
        assertThat(tally)
            .isEqualTo(new CountingClients.Tally(tally.acknowledged(), 0, 0, List.of()));
      }
      assertThat(cluster.status().tables()).anyMatch(stored -> stored.rows() == ROWS);
    }
  }
}
