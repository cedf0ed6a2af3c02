package io.psnode.shards.replica;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.Refusal;
import io.psnode.shards.replica.ReplicaMessage.Kind;

/** A copy's role as backup or learner, for one epoch. It takes its primary's entries in order. */
final class Follower {
  private final int shard;
  private final int epoch;
  private final int ticket;
  private final long primary;
  private final RecentOperations recent;
  private final Replicated state;
  private final ReplicaHost host;
  private long position;

  Follower(
      int shard,
      int epoch,
      int ticket,
      long primary,
      RecentOperations recent,
      Replicated state,
      ReplicaHost host) {
    this.shard = shard;
    this.epoch = epoch;
    this.ticket = ticket;
    this.primary = primary;
    this.recent = recent;
    this.state = state;
    this.host = host;
  }

  /**
   * Reports to the primary unasked, since its first probe may have come before this node knew of
   * the placement.
   */
  void greet() {
    answer(Kind.REPORT, recent.index(), 0, ReplicaMessage.NO_PAYLOAD);
  }

  void receive(ReplicaMessage message) {
    if (message.ticket() != ticket) {
      return;
    }
    if (message.kind() == Kind.PROBE) {
      long wanted = message.index() + 1;
      if (position == 0 && recent.holds(wanted)) {
        answer(Kind.REPORT, wanted, message.position(), recent.get(wanted));
      } else {
        answer(Kind.REPORT, recent.index(), message.position(), ReplicaMessage.NO_PAYLOAD);
      }
    } else if (message.position() == position + 1) {
      try {
        take(message);
        position++;
        answer(Kind.ACK, recent.index(), 0, ReplicaMessage.NO_PAYLOAD);
      } catch (Refusal cannot) {
        answer(Kind.UNABLE, recent.index(), 0, cannot.getMessage().getBytes(UTF_8));
      }
    }
    recent.commitUpTo(message.mark());
  }

  private void take(ReplicaMessage entry) {
    switch (entry.kind()) {
      case OPERATION -> {
        if (entry.index() != recent.index() + 1) {
          throw new IllegalStateException(
              "shard " + shard + " got operation " + entry.index() + " after " + recent.index());
        }
        state.apply(entry.payload());
        recent.append(entry.payload());
      }
      case BEGIN -> recent.restartAt(entry.index());
      case CHUNK -> state.install(entry.payload());
      default -> {}
    }
  }

  private void answer(Kind kind, long index, long probed, byte[] payload) {
    host.send(
        primary,
        new ReplicaMessage(
            kind, shard, epoch, ticket, position, index, probed, state.full(), payload));
  }
}
