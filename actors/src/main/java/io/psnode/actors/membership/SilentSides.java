package io.psnode.actors.membership;

import io.psnode.transport.Handshake.Side;

/**
 * Remembers a side without a quorum that answers on its row port but not on its cluster port. Nodes
 * that went on trying to join it could never form a quorum among themselves. Thread-safe.
 */
final class SilentSides {
  private static final long AVOID_MILLIS = 20_000;

  private long leader;
  private long untilMillis;

  synchronized void avoid(Side side, long nowMillis) {
    leader = side.leader();
    untilMillis = nowMillis + AVOID_MILLIS;
  }

  synchronized boolean avoids(Side side, long nowMillis) {
    return !side.quorum() && side.leader() == leader && nowMillis < untilMillis;
  }
}
