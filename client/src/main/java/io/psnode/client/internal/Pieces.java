package io.psnode.client.internal;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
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
  private int front;
  private int back;
  private @Nullable RowCall atHelper;
  private @Nullable PsException failure;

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
      helpersLane.threads.io.execute(() -> work(helpersLane, true));
    } catch (RejectedExecutionException closed) {
      // The caller's own lane tells it so.
    }
    try {
      work(callersLane, false);
    } finally {
      awaitHelper();
    }
    throwIfFailed();
  }

  private void work(EventLoop lane, boolean helper) {
    for (RowCall piece = take(lane, helper); piece != null; piece = take(lane, helper)) {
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

  private synchronized @Nullable RowCall take(EventLoop lane, boolean helper) {
    if (front == back) {
      return null;
    }
    int index = helper ? back - 1 : front;
    RowCall piece = whole.piece(lane, index * shards / count, (index + 1) * shards / count);
    if (helper) {
      atHelper = piece;
      back--;
    } else {
      front++;
    }
    return piece;
  }

  private synchronized void ended(RowCall piece, @Nullable PsException cause) {
    whole.absorb(piece);
    // As in one call, a write goes on past a shard's refusal, and any other failure outranks that.
    if (cause != null && (failure == null || !piece.heardFromAllShards())) {
      failure = cause;
    }
    if (cause != null && !(piece.writes && piece.heardFromAllShards())) {
      front = back;
    }
    if (piece == atHelper) {
      atHelper = null;
      notifyAll();
    }
  }

  private synchronized void awaitHelper() {
    front = back;
    boolean interrupted = false;
    for (RowCall piece = atHelper; piece != null; piece = atHelper) {
      try {
        wait();
      } catch (InterruptedException e) {
        interrupted = true;
        piece.loop.interrupt(piece);
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  /** A piece's exception knows only that piece's outcome. */
  private synchronized void throwIfFailed() {
    if (failure == null) {
      return;
    }
    try {
      throw failure
          .getClass()
          .getConstructor(String.class, Outcome.class)
          .newInstance(failure.getMessage(), whole.outcome());
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("every PsException takes a message and an outcome", e);
    }
  }
}
