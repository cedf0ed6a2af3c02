package io.psnode.shards.replica;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.Refusal;
import io.psnode.shards.replica.ReplicaMessage.Kind;
import java.util.ArrayDeque;

/**
 * A copy's role as backup or learner, for one epoch. It applies its primary's entries in order, and
 * confirms each once it is in the log.
 */
final class Follower {
  /** An entry of the stream, and where the log ended after it. */
  private record Taken(long position, long index, long logPosition) {}

  private static final long NEVER = Long.MAX_VALUE;

  private final int shard;
  private final int epoch;
  private final int ticket;
  private final long primary;
  private final boolean learner;
  private final LocalCopy copy;
  private final LeaseGrants grants;
  private final ReplicaHost host;
  private final ArrayDeque<Taken> unconfirmed = new ArrayDeque<>();
  private long position;
  private long confirmedPosition;
  private long confirmedIndex;
  private boolean greeted;

  /**
   * A learner counts as in sync only once its log is synced up to here. Otherwise a power cut could
   * take a whole copy, and not just its last writes, after the one that it replaces has been
   * deleted.
   */
  private long endLogPosition = NEVER;

  private boolean toldSynced;

  Follower(
      int shard,
      Placement placement,
      Copy self,
      LocalCopy copy,
      LeaseGrants grants,
      ReplicaHost host) {
    this.grants = grants;
    this.shard = shard;
    this.epoch = placement.epoch();
    this.ticket = self.ticket();
    this.primary = placement.inSync().get(0).node();
    this.learner = !placement.inSync().contains(self);
    this.copy = copy;
    this.host = host;
  }

  void receive(ReplicaMessage message) {
    if (message.ticket() != ticket) {
      return;
    }
    if (message.kind() == Kind.LEASE) {
      grants.grant(epoch);
      send(Kind.GRANT, message.index(), 0, 0, ReplicaMessage.NO_PAYLOAD);
      return;
    }
    // Until a learner's stream starts, its operations may not be the primary's. This comes before
    // the entry is taken, so that its record in the log says as much as is known to be committed.
    if (!learner || position > 0) {
      copy.recent.commitUpTo(message.mark());
    }
    if (copy.loading()) {
      send(Kind.LOADING, 0, 0, 0, ReplicaMessage.NO_PAYLOAD);
    } else if (message.kind() == Kind.PROBE) {
      answerProbe(message.index(), message.position() > position ? message.position() : 0);
    } else if (message.kind() == Kind.DROP_BACK) {
      if (position == 0 && copy.recent.index() > message.index()) {
        copy.dropBackTo(message.index());
        greeted = false;
      }
    } else if (message.position() == position + 1) {
      try {
        take(message);
        unconfirmed.add(new Taken(++position, copy.recent.index(), copy.logPosition()));
      } catch (Refusal cannot) {
        send(Kind.UNABLE, 0, 0, 0, cannot.getMessage().getBytes(UTF_8));
      }
    }
    advance();
  }

  /** Confirms what the log now holds. */
  void advance() {
    // The primary's first probe may have come before this node knew of the placement.
    if (!greeted && position == 0 && atRest()) {
      greeted = true;
      answerProbe(NEVER, 0);
    }
    boolean news = !toldSynced && synced();
    toldSynced |= news;
    while (!unconfirmed.isEmpty() && unconfirmed.element().logPosition() <= copy.log.written()) {
      Taken written = unconfirmed.remove();
      confirmedPosition = written.position();
      confirmedIndex = written.index();
      news = true;
    }
    if (news) {
      send(Kind.ACK, confirmedIndex, 0, 0, ReplicaMessage.NO_PAYLOAD);
    }
  }

  private void answerProbe(long primaryIndex, long lacksUpTo) {
    RecentOperations recent = copy.recent;
    if (position > 0) {
      send(Kind.REPORT, confirmedIndex, lacksUpTo, 0, ReplicaMessage.NO_PAYLOAD);
    } else if (!atRest()) {
      greeted = false;
    } else if (learner) {
      send(Kind.HISTORY, recent.commit(), lacksUpTo, 0, recent.history().encode());
    } else if (recent.index() <= primaryIndex) {
      confirmedIndex = recent.index();
      send(Kind.REPORT, confirmedIndex, lacksUpTo, 0, ReplicaMessage.NO_PAYLOAD);
    } else {
      NumberedOperation next = recent.get(primaryIndex + 1);
      if (next == null) {
        send(Kind.AHEAD, primaryIndex + 1, 0, 0, ReplicaMessage.NO_PAYLOAD);
      } else {
        send(Kind.REPORT, next.index(), lacksUpTo, next.epoch(), next.bytes());
      }
    }
  }

  /** A new primary takes a first answer for all that this copy has, applied and logged alike. */
  private boolean atRest() {
    return !copy.loading() && copy.logPosition() <= copy.log.written();
  }

  private void take(ReplicaMessage entry) {
    switch (entry.kind()) {
      case OPERATION ->
          copy.apply(new NumberedOperation(entry.origin(), entry.index(), entry.payload()));
      case BEGIN -> copy.begin(entry.payload());
      case CHUNK -> copy.install(entry.payload());
      case RESUME -> {
        if (entry.index() != copy.recent.index()) {
          throw new IllegalStateException(
              "asked to resume after " + entry.index() + ", but is at " + copy.recent.index());
        }
      }
      case END -> {
        copy.end();
        endLogPosition = copy.logPosition();
        copy.log.requestSync();
      }
      default -> throw new IllegalStateException("a stream holds no " + entry.kind());
    }
  }

  private boolean synced() {
    return endLogPosition != NEVER && copy.log.synced() >= endLogPosition;
  }

  private void send(Kind kind, long index, long mark, int origin, byte[] payload) {
    int flags =
        (copy.state.full() ? ReplicaMessage.FULL : 0)
            | (copy.congested() ? ReplicaMessage.CONGESTED : 0)
            | (synced() ? ReplicaMessage.SYNCED : 0);
    host.send(
        primary,
        new ReplicaMessage(
            kind, shard, epoch, ticket, confirmedPosition, index, mark, origin, flags, payload));
  }
}
