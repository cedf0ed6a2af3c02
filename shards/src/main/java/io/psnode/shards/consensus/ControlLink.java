package io.psnode.shards.consensus;

/**
 * Carries control messages, to the sender's own node too. It never calls back before it returns.
 */
public interface ControlLink {
  void send(long node, ControlMessage message);
}
