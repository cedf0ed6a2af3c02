package io.psnode.client.internal.call;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;

/**
 * Back-pressure for asynchronous calls: blocks a caller while too many calls, or too many of their
 * bytes, are open. A call whose {@link Call#weightBytes} is 0 is not counted. Guarded by the event
 * loop's lock.
 */
final class AsyncLimiter {
  private static final int MAX_CALLS = 1_024;
  private static final long MAX_BYTES = 64 << 20;
  private static final long CLOSE_GRACE_NANOS = TimeUnit.SECONDS.toNanos(5);

  private final Condition callEnded;
  private int calls;
  private long bytes;

  AsyncLimiter(Condition callEnded) {
    this.callEnded = callEnded;
  }

  void awaitRoomFor(Call<?> call) {
    long weight = call.weightBytes();
    try {
      while (weight > 0 && (calls >= MAX_CALLS || (calls > 0 && bytes + weight > MAX_BYTES))) {
        if (callEnded.awaitNanos(call.deadline.remainingNanos(System.nanoTime())) <= 0) {
          throw new PsException.Timeout(
              call.deadline.expired("some of " + calls + " earlier asynchronous calls to end"),
              Outcome.NOT_APPLIED);
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new PsException(
          "interrupted while waiting for earlier asynchronous calls", Outcome.NOT_APPLIED);
    }
  }

  void enter(Call<?> call) {
    calls += call.weightBytes() > 0 ? 1 : 0;
    bytes += call.weightBytes();
  }

  void leave(Call<?> call) {
    calls -= call.weightBytes() > 0 ? 1 : 0;
    bytes -= call.weightBytes();
    callEnded.signalAll();
  }

  /** Gives the open calls a few seconds to end, and {@code awaited} until their own deadlines. */
  void drain(List<Call<?>> awaited) {
    try {
      long nanos = CLOSE_GRACE_NANOS;
      while (calls > 0 && nanos > 0) {
        nanos = callEnded.awaitNanos(nanos);
      }
      for (Call<?> call : awaited) {
        while (!call.isDone()) {
          callEnded.await();
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
