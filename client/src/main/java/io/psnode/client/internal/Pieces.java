package io.psnode.client.internal;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.RejectedExecutionException;
import org.jspecify.annotations.Nullable;

/**
 * Runs one call as a row of small ones, each for a range of shards, and makes them end as the one
 * would. The caller takes pieces from the front and a helper from the back, so each mostly meets
 * the same shards in every call, and the faster of the two does more.
 */
final class Pieces {
  private static final long PIECE_BYTES = 512 << 10;

  private final RowCall whole;
  private final int shards;
  private final int count;
  private final List<RowCall> running = new ArrayList<>(2);
  private int front;
  private int back;

  /** The first shard to refuse its share of a write. The others go on. */
  private @Nullable PsException refusal;

  /** The first failure after which no piece was started. */
  private @Nullable PsException stop;

  /** {@code whole} has no tasks and is never started. It gathers what the pieces did. */
  Pieces(RowCall whole, int shards) {
    this.whole = whole;
    this.shards = shards;
    long pairs = Math.max(1, Math.round(whole.weightBytes() / (2.0 * PIECE_BYTES)));
    this.count = (int) Math.min(shards, 2 * pairs);
    this.back = count;
  }

  /** When this returns or throws, no thread touches the caller's arrays any more. */
  void run(EventLoop callersLane, EventLoop helpersLane) {
    try {
      helpersLane.threads.io.execute(() -> work(helpersLane, false));
    } catch (RejectedExecutionException closed) {
      // The caller's own lane tells it so.
    }
    try {
      work(callersLane, true);
    } finally {
      awaitHelper();
    }
    throwIfFailed();
  }

  private void work(EventLoop lane, boolean fromFront) {
    for (RowCall piece = take(lane, fromFront); piece != null; piece = take(lane, fromFront)) {
      try {
        lane.run(piece);
        ended(piece, null);
      } catch (PsException e) {
        ended(piece, e);
      } catch (RuntimeException | Error e) {
        ended(piece, new PsException("the client failed: " + e, piece.outcome()));
        throw e;
      }
    }
  }

  private synchronized @Nullable RowCall take(EventLoop lane, boolean fromFront) {
    if (front == back || stop != null) {
      return null;
    }
    if (whole.deadline.remainingNanos(System.nanoTime()) <= 0) {
      String awaited = "the server to work through all " + shards + " shards";
      stop = new PsException.Timeout(whole.deadline.expired(awaited), Outcome.NOT_APPLIED);
      return null;
    }
    int index = fromFront ? front : back - 1;
    RowCall piece = whole.piece(lane, index * shards / count, (index + 1) * shards / count);
    running.add(piece);
    if (fromFront) {
      front++;
    } else {
      back--;
    }
    return piece;
  }

  private synchronized void ended(RowCall piece, @Nullable PsException failure) {
    running.remove(piece);
    notifyAll();
    whole.absorb(piece);
    if (failure == null) {
      return;
    }
    if (piece.writes && piece.heardFromAllShards()) {
      refusal = refusal == null ? failure : refusal;
      return;
    }
    stop = stop == null ? failure : stop;
    if (piece.writes) {
      // Nothing runs an idle lane, so the rest of its frame would go out with some later call.
      piece.loop.locked(() -> piece.loop.nodes.dropOpenRows(System.nanoTime()));
    } else {
      interruptRunning();
    }
  }

  private synchronized void awaitHelper() {
    front = back;
    boolean interrupted = false;
    while (!running.isEmpty()) {
      try {
        wait();
      } catch (InterruptedException e) {
        interrupted = true;
        interruptRunning();
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private void interruptRunning() {
    running.forEach(piece -> piece.loop.interrupt(piece));
  }

  private synchronized void throwIfFailed() {
    if (stop != null && refusal != null) {
      throw restate(stop, "; another shard refused its share: " + refusal.getMessage());
    }
    PsException failure = stop != null ? stop : refusal;
    if (failure != null) {
      throw restate(failure, "");
    }
  }

  /** A piece's exception knows only that piece's outcome. */
  private PsException restate(PsException failure, String addition) {
    try {
      return failure
          .getClass()
          .getConstructor(String.class, Outcome.class)
          .newInstance(failure.getMessage() + addition, whole.outcome());
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("every PsException takes a message and an outcome", e);
    }
  }
}
