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

  /** Runs a call that is not split yet to its end. False, with nothing sent, leaves it to main. */
  boolean tryRun(RowCall call) {
    if (!suits(call) || !taken.compareAndSet(false, true)) {
      return false;
    }
    try {
      Pair lanes = main.isOpenAnd(main.nodes::reachesLoneLocalServer) ? open() : null;
      if (lanes == null || !areConnected(lanes)) {
        return false;
      }
      run(lanes, call);
      return true;
    } finally {
      taken.set(false);
    }
  }

  /** A call of an interrupted thread must send nothing, and a helper would not know. */
  private boolean suits(RowCall call) {
    return fewCores
        && !call.held()
        && call.weightBytes() >= MIN_BYTES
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

  private void run(Pair lanes, RowCall call) {
    try {
      new Pieces(call, main.nodes.shardCount()).run(lanes.first(), lanes.second());
      call.complete();
    } finally {
      call.release();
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
