package io.psnode.client.internal;

import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * Two more event loops, for large blocking calls to a lone server that shares this client's few
 * cores. Each takes a few shards at a time, sends one frame, and sleeps until it is answered. The
 * scheduler then keeps each beside the server's thread that answers it, so a frame's bytes never
 * leave one core's cache. Thread-safe.
 */
final class Lanes {
  /** Below this, waking a second thread costs more than the lanes gain. */
  private static final long MIN_BYTES = 2 << 20;

  /** With more, both ends of a connection have cores to themselves and should work at once. */
  private static final int MAX_CORES = 3;

  private record Pair(EventLoop first, EventLoop second) {}

  private final EventLoop main;
  private final boolean fewCores;
  private final AtomicBoolean taken = new AtomicBoolean();
  private @Nullable Pair pair;
  private boolean closed;

  Lanes(EventLoop main, int cores) {
    this.main = main;
    this.fewCores = cores >= 2 && cores <= MAX_CORES;
  }

  /** Runs the call to its end. Returns null, with nothing sent, if it is one for the main loop. */
  @Nullable RowCall tryRun(Transfers transfers, Turn turn, Deadline deadline) {
    if (!suits(transfers, turn) || !taken.compareAndSet(false, true)) {
      return null;
    }
    try {
      Pair lanes = main.isOpenAnd(main.nodes::reachesLoneLocalServer) ? open() : null;
      return lanes != null && areConnected(lanes) ? run(lanes, transfers, turn, deadline) : null;
    } finally {
      taken.set(false);
    }
  }

  /** A call of an interrupted thread must send nothing, and a helper would not know. */
  private boolean suits(Transfers transfers, Turn turn) {
    return fewCores
        && !turn.sync()
        && transfers.weightBytes() >= MIN_BYTES
        && main.nodes.shardCount() >= 2
        && !Thread.currentThread().isInterrupted();
  }

  private synchronized @Nullable Pair open() {
    if (pair == null && !closed) {
      pair = new Pair(main.newLane(), main.newLane());
    }
    return pair;
  }

  /** No call waits for a lane's dial. Both dial at once, to get different threads of the server. */
  private boolean areConnected(Pair lanes) {
    boolean first = isConnected(lanes.first());
    boolean second = isConnected(lanes.second());
    return first && second;
  }

  private boolean isConnected(EventLoop lane) {
    lane.learnFrom(main);
    return lane.isOpenAnd(lane.nodes::reachesLoneLocalServer);
  }

  private RowCall run(Pair lanes, Transfers transfers, Turn turn, Deadline deadline) {
    try {
      RowCall call = new RowCall(main, deadline, turn, transfers);
      new Pieces(call, main.nodes.shardCount()).run(lanes.first(), lanes.second());
      transfers.complete();
      return call;
    } finally {
      transfers.release();
      main.learnFrom(lanes.first());
      main.learnFrom(lanes.second());
    }
  }

  synchronized void close() {
    closed = true;
    if (pair != null) {
      pair.first().close();
      pair.second().close();
    }
  }
}
