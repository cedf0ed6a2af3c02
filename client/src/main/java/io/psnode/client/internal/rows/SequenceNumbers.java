package io.psnode.client.internal.rows;

import io.psnode.api.internal.Limits;

/**
 * A client's id, the sequence numbers of its writes, and the floor below which none is awaited any
 * more. Guarded by the event loop's lock.
 */
final class SequenceNumbers {
  final long clientId;

  private final boolean[] awaited = new boolean[Limits.MAX_OPEN_WRITES];
  private long floor;
  private long next;

  SequenceNumbers(long clientId) {
    this.clientId = clientId;
  }

  /** Returns {@link RequestPart#UNNUMBERED} while too many writes are open. */
  long tryTake() {
    if (next - floor >= awaited.length) {
      return RequestPart.UNNUMBERED;
    }
    awaited[slot(next)] = true;
    return next++;
  }

  void release(long number) {
    awaited[slot(number)] = false;
    while (floor < next && !awaited[slot(floor)]) {
      floor++;
    }
  }

  long floor() {
    return floor;
  }

  private int slot(long number) {
    return (int) (number % awaited.length);
  }
}
