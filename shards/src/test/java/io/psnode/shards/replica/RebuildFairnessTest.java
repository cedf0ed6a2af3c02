package io.psnode.shards.replica;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.shards.disk.SimulatedDisk;
import io.psnode.shards.log.LogHost;
import io.psnode.shards.log.LogScan;
import io.psnode.shards.log.LogSettings;
import io.psnode.shards.log.WriteAheadLog;
import io.psnode.shards.replica.ReplicaMessage.Kind;
import io.psnode.shards.snapshot.Snapshot;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * A primary that writes all that it may, and a learner behind a link that carries a fixed number of
 * bytes in each round. Neither may take the whole link.
 */
class RebuildFairnessTest {
  private static final int PIECE_BYTES = 64 << 10;
  private static final int PIECES_PER_ROUND = 4;
  private static final int MISSING_PIECES = 64;
  private static final int MAX_ROUNDS = 400;
  private static final byte[] PIECE = new byte[PIECE_BYTES];

  private final ArrayDeque<ReplicaMessage> link = new ArrayDeque<>();
  private final ArrayDeque<Runnable> diskWork = new ArrayDeque<>();
  private final ArrayDeque<Runnable> reads = new ArrayDeque<>();
  private final LocalCopy own;
  private final FollowerStream stream;
  private int writes;

  RebuildFairnessTest() throws IOException {
    LogHost threads =
        new LogHost(
            diskWork::add, diskWork::add, diskWork::add, reads::add, () -> 0, () -> 0, shard -> {});
    LogScan scan = new LogScan(new SimulatedDisk(1), new LogSettings(1, 7, 1, 1_000, 1L << 30));
    own = new LocalCopy(new Rows(), new WriteAheadLog(scan, threads).copy(0));
    stream = new FollowerStream(new Copy(2, 2), 0, 1, own, new Host());
  }

  @Test
  void aSnapshotEndsUnderEndlessWritesWhichGoOnMeanwhile() {
    stream.startLearning(new EpochHistory());

    int rounds = runUntilLoaded();

    assertThat(rounds).isLessThan(MAX_ROUNDS);
    assertThat(writes).isGreaterThan(rounds * PIECES_PER_ROUND / 2);
  }

  @Test
  void aCatchUpEndsUnderEndlessWritesWhichGoOnMeanwhile() {
    startCatchUp();

    int rounds = runUntilLoaded();

    assertThat(rounds).isLessThan(MAX_ROUNDS);
    assertThat(writes).isGreaterThan(rounds * PIECES_PER_ROUND / 3);
  }

  @Test
  void writesDoNotWaitForACatchUpWhoseLogCannotBeRead() {
    startCatchUp();
    while (!stream.backlogged() && writes < 1_000) {
      write();
    }
    assertThat(stream.backlogged()).isTrue();

    stream.tick();
    stream.tick();

    assertThat(stream.backlogged()).isFalse();
  }

  private void startCatchUp() {
    write();
    EpochHistory theirs = EpochHistory.decode(own.recent.history().encode());
    for (int missed = 0; missed < MISSING_PIECES; missed++) {
      write();
    }
    writes = 0;
    stream.startLearning(theirs);
    assertThat(link.element().kind()).isEqualTo(Kind.RESUME);
  }

  /** Clients offer twice what the link carries. */
  private int runUntilLoaded() {
    int rounds = 0;
    for (; stream.stage == FollowerStream.Stage.LOADING && rounds < MAX_ROUNDS; rounds++) {
      for (int offered = 0; offered < 2 * PIECES_PER_ROUND && !stream.backlogged(); offered++) {
        write();
      }
      for (int carried = 0; carried < PIECES_PER_ROUND; carried++) {
        runAll(reads);
        stream.fillWindow();
        ReplicaMessage entry = link.poll();
        if (entry != null) {
          stream.confirm(
              new ReplicaMessage(
                  Kind.ACK, 0, 1, 2, entry.position(), entry.index(), 0, 0, 0, new byte[0]));
        }
      }
      stream.tick();
    }
    return rounds;
  }

  private void write() {
    NumberedOperation operation = new NumberedOperation(1, own.recent.index() + 1, PIECE);
    own.record(operation, PIECE, ByteBuffer.allocate(0));
    runAll(diskWork);
    if (stream.stage != FollowerStream.Stage.UNHEARD) {
      stream.send(operation);
    }
    writes++;
  }

  private static void runAll(ArrayDeque<Runnable> tasks) {
    while (!tasks.isEmpty()) {
      tasks.remove().run();
    }
  }

  private final class Host implements ReplicaHost {
    @Override
    public void send(long node, ReplicaMessage message) {
      link.add(message);
    }

    @Override
    public void report(CopyReport report) {}

    @Override
    public long monotonicMillis() {
      return 0;
    }

    @Override
    public void wakeAfter(int shard, long millis) {}
  }

  private static final class Rows implements Replicated, Snapshot {
    private int chunksLeft = MISSING_PIECES;

    @Override
    public Snapshot snapshot() {
      return this;
    }

    @Override
    public byte[] next() {
      return chunksLeft-- > 0 ? PIECE : null;
    }

    @Override
    public List<byte[]> drainPreserved() {
      return List.of();
    }

    @Override
    public void close() {}

    @Override
    public void apply(byte[] operation) {}

    @Override
    public void install(byte[] chunk) {}

    @Override
    public void beyondBudget(Runnable replay) {}

    @Override
    public void clear() {}

    @Override
    public boolean full() {
      return false;
    }
  }
}
