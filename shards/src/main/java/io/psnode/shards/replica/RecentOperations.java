package io.psnode.shards.replica;

import java.util.ArrayDeque;
import java.util.Iterator;

/**
 * A copy's applied and committed indexes, and, in memory, the operations between them. Some in-sync
 * copy may still lack those, so whichever copy is promoted must be able to send them.
 */
final class RecentOperations {
  private final ArrayDeque<byte[]> tail = new ArrayDeque<>();
  private long index;
  private long commit;

  /** The last operation applied here. */
  long index() {
    return index;
  }

  /** The last operation that every in-sync copy is known to hold. */
  long commit() {
    return commit;
  }

  void append(byte[] operation) {
    index++;
    tail.add(operation);
  }

  void commitUpTo(long newCommit) {
    commit = Math.max(commit, Math.min(newCommit, index));
    while (tail.size() > index - commit) {
      tail.remove();
    }
  }

  void restartAt(long newIndex) {
    tail.clear();
    index = newIndex;
    commit = 0;
  }

  boolean holds(long wanted) {
    return wanted <= index && wanted > index - tail.size();
  }

  byte[] get(long wanted) {
    if (!holds(wanted)) {
      throw new IllegalStateException(
          "operation " + wanted + " is not among the last " + tail.size() + " up to " + index);
    }
    Iterator<byte[]> newestFirst = tail.descendingIterator();
    for (long skipped = index; skipped > wanted; skipped--) {
      newestFirst.next();
    }
    return newestFirst.next();
  }
}
