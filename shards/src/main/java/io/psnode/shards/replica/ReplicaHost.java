package io.psnode.shards.replica;

/** The world around a replica. Whatever is sent may be lost, late or repeated. */
public interface ReplicaHost {
  void send(long node, ReplicaMessage message);

  void report(CopyReport report);
}
