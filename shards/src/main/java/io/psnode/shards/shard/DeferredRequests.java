package io.psnode.shards.shard;

import java.util.ArrayDeque;
import java.util.function.Consumer;

/**
 * The requests that wait, in order, for a primary's levelling to end, a backlog to shrink or a read
 * lease. Reads of pages have a queue of their own, as the writes may be waiting for an export's.
 */
final class DeferredRequests {
  /** Says whether a request may run now. Its arrival is on the clock of the read leases. */
  interface Gate {
    boolean admits(ShardRequest request, long arrivedMillis);
  }

  private record Deferred(ShardRequest request, long arrivedMillis) {}

  private final ArrayDeque<Deferred> pages = new ArrayDeque<>();
  private final ArrayDeque<Deferred> others = new ArrayDeque<>();

  /** Whether a new request that reads no pages would overtake one. */
  boolean holdsOthers() {
    return !others.isEmpty();
  }

  void add(ShardRequest request, long arrivedMillis) {
    (ReplicatedStore.readsPages(request) ? pages : others)
        .add(new Deferred(request, arrivedMillis));
  }

  /** For a request that came before all that wait now. */
  void addFirst(ShardRequest request, long arrivedMillis) {
    others.addFirst(new Deferred(request, arrivedMillis));
  }

  /** Runs each queue's requests up to the first that must wait on. */
  void run(Gate gate, Consumer<ShardRequest> action) {
    run(pages, gate, action);
    run(others, gate, action);
  }

  private static void run(ArrayDeque<Deferred> queue, Gate gate, Consumer<ShardRequest> action) {
    while (!queue.isEmpty()
        && gate.admits(queue.element().request(), queue.element().arrivedMillis())) {
      action.accept(queue.remove().request());
    }
  }
}
