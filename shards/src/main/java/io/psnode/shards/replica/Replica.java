package io.psnode.shards.replica;

import org.jspecify.annotations.Nullable;

/**
 * One node's part in the replication of one shard. Committed placements alone decide its role:
 *
 * <pre>
 * none     -> primary, backup   at the first placement, when every copy is empty
 * none     -> learner -> backup once the primary reports that it has caught up
 * backup  <-> primary           under a new epoch
 * any      -> none              the copy is dropped, and its memory freed
 * any      -> damaged           it has no role until it is dropped, or is the last copy
 * </pre>
 *
 * A message of any other epoch than the one that this node knows is ignored. The sender repeats it
 * if it was early; if it was late, its sender is deposed and must get no acknowledgement.
 */
public final class Replica {
  /** How often {@link #tick} is called. Ticks, unlike a clock, stand still while a process does. */
  public static final int TICK_MILLIS = 200;

  private final long self;
  private final int shard;
  private final Replicated state;
  private final ReplicaHost host;
  private final RecentOperations recent = new RecentOperations();
  private int epoch;
  private @Nullable Copy copy;
  private @Nullable Primary primary;
  private @Nullable Follower follower;
  private @Nullable String damage;

  public Replica(long self, int shard, Replicated state, ReplicaHost host) {
    this.self = self;
    this.shard = shard;
    this.state = state;
    this.host = host;
  }

  /** Placements come in the order of their commits, though some may be skipped. */
  public void place(Placement placement) {
    Copy own = placement.copyOn(self);
    boolean sameCopy = own != null && own.equals(copy);
    if (!sameCopy || placement.epoch() != epoch) {
      resign();
      if (!sameCopy && copy != null) {
        state.clear();
        recent.restartAt(0);
      }
      copy = own;
      epoch = placement.epoch();
      if (damage != null && sameCopy && !(placement.ledBy(self) && placement.backups().isEmpty())) {
        return;
      }
      damage = null;
      Copy leader = placement.primary();
      if (placement.ledBy(self)) {
        primary = new Primary(shard, epoch, recent, state, host);
      } else if (own != null && leader != null) {
        follower = new Follower(shard, epoch, own.ticket(), leader.node(), recent, state, host);
        follower.greet();
      }
    }
    if (primary != null) {
      primary.place(placement);
    }
  }

  public void receive(ReplicaMessage message) {
    if (message.epoch() != epoch) {
      return;
    }
    if (primary != null) {
      primary.receive(message);
    } else if (follower != null) {
      follower.receive(message);
    }
  }

  public void tick() {
    if (primary != null) {
      primary.tick();
    } else if (damage != null && copy != null) {
      host.report(new CopyReport(shard, epoch, copy, damage));
    }
  }

  /** Gives up the current role, and asks to be replaced. */
  public void damaged(String why) {
    damage = why;
    resign();
  }

  /** Replicates an operation that this primary has just applied. */
  public void append(byte[] operation) {
    if (primary == null || !primary.level()) {
      throw new IllegalStateException("shard " + shard + " is not serving in epoch " + epoch);
    }
    primary.append(operation);
  }

  public boolean leading() {
    return primary != null;
  }

  /** Whether this copy is the primary and has levelled with its backups. */
  public boolean serving() {
    return primary != null && primary.level();
  }

  /** When false, an appended operation is never read, so it need not be encoded. */
  public boolean hasFollowers() {
    return primary != null && primary.hasFollowers();
  }

  /** Whether a follower is so far behind that new writes should wait. */
  public boolean backlogged() {
    return primary != null && primary.backlogged();
  }

  public boolean backupsFull() {
    return primary != null && primary.backupsFull();
  }

  public int epoch() {
    return epoch;
  }

  /** The last operation applied here. */
  public long index() {
    return recent.index();
  }

  /** The last operation that every in-sync copy holds, and so may be acknowledged. */
  public long commit() {
    return recent.commit();
  }

  /** Gives up the current role. */
  public void resign() {
    if (primary != null) {
      primary.close();
    }
    primary = null;
    follower = null;
  }
}
