package io.psnode.client.internal;

import io.psnode.api.internal.Limits;

/** Sequence numbers for writes, and the floor below which none is awaited any more. */
final class WriteNumbers {
  private final boolean[] awaited = new boolean[Limits.MAX_OPEN_WRITES];
  private long floor;
  private long next;

  boolean available() {
    return next - floor < awaited.length;
  }

  long take() {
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
