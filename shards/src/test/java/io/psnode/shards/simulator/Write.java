package io.psnode.shards.simulator;

/** One counting write. It adds 1 to a row of its own, and 1 to its shard's total. */
final class Write {
  enum Fate {
    OPEN,
    ACKNOWLEDGED,
    REFUSED,
    /** It was acknowledged, and the cluster has since announced that it may be lost. */
    ROLLED_BACK
  }

  final long client;

  /** Counts its client's writes. */
  final long sequence;

  final int shard;
  final long key;

  /** What a server has said, whether or not the client heard it. */
  Fate fate = Fate.OPEN;

  /** When some copy first held it. */
  long appliedMillis = Long.MAX_VALUE;

  Write(long client, long sequence, int shard, long key) {
    this.client = client;
    this.sequence = sequence;
    this.shard = shard;
    this.key = key;
  }

  @Override
  public String toString() {
    return "write " + sequence + " of client " + client + " to shard " + shard;
  }
}
