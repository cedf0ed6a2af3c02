package io.psnode.shards.replica;

/**
 * A replica's clock, and its outgoing messages to other copies and to the coordinator. Whatever is
 * sent may be lost, late or repeated.
 */
public interface ReplicaHost {
  void send(long node, ReplicaMessage message);

  void report(CopyReport report);

  /** Milliseconds from any origin. Unlike the time of day, they never go back. */
  long monotonicMillis();

  /** Asks for a call of the shard's {@code logAdvanced}, sooner than the next tick might be. */
  void wakeAfter(int shard, long millis);
}
