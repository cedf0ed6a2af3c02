package io.psnode.shards.replica;

/**
 * A replica's outgoing messages, to other copies and to the coordinator. Whatever is sent may be
 * lost, late or repeated.
 */
public interface ReplicaHost {
  void send(long node, ReplicaMessage message);

  void report(CopyReport report);
}
