package io.psnode.shards.replica;

import java.util.ArrayDeque;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/**
 * How far a copy has come, and the operations that some in-sync copy may still lack. Those stay in
 * memory so that whichever copy is promoted can bring the others level.
 */
final class RecentOperations {
  private final ArrayDeque<NumberedOperation> tail = new ArrayDeque<>();
  private EpochHistory history = new EpochHistory();
  private long commit;

  EpochHistory history() {
    return history;
  }

  /** The last operation applied here. */
  long index() {
    return history.lastIndex();
  }

  /** The last operation that every in-sync copy is known to have in its log. */
  long commit() {
    return commit;
  }

  void append(NumberedOperation operation) {
    history.append(operation.epoch());
    tail.add(operation);
  }

  void commitUpTo(long newCommit) {
    commit = Math.max(commit, Math.min(newCommit, index()));
    while (tail.size() > index() - commit) {
      tail.remove();
    }
  }

  void restartAt(EpochHistory newHistory) {
    tail.clear();
    history = newHistory;
    commit = 0;
  }

  /** Null if it is no longer kept, or never was. */
  @Nullable NumberedOperation get(long wanted) {
    for (Iterator<NumberedOperation> newest = tail.descendingIterator(); newest.hasNext(); ) {
      NumberedOperation operation = newest.next();
      if (operation.index() <= wanted) {
        return operation.index() == wanted && operation.bytes().length > 0 ? operation : null;
      }
    }
    return null;
  }
}
