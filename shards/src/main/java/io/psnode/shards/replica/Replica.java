package io.psnode.shards.replica;

import io.psnode.shards.log.CopyLog;
import io.psnode.shards.replica.CopyReport.Kind;
import java.nio.ByteBuffer;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One node's part in the replication of one shard. Committed placements alone decide its role:
 *
 * <pre>
 * none      -> primary, backup    at the first placement, when every copy is empty
 * none      -> learner -> backup  once the primary reports that it has caught up
 * backup   <-> primary            under a new epoch
 * in sync   -> away -> learner    it keeps its rows, and fetches what it missed
 * restarted -> in sync, away      it replays its log and reports; the coordinator chooses
 * any       -> none               the shard is whole without it, and its rows are deleted
 * any       -> damaged            it has no role until it is dropped, or is the last copy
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
  private final LocalCopy local;
  private final ReplicaHost host;
  private final LeaseGrants grants;
  private final LeaseClock leaseClock = new LeaseClock();
  private Placement placement = Placement.NOWHERE;
  private @Nullable Copy copy;
  private @Nullable Primary primary;
  private @Nullable Follower follower;
  private @Nullable String damage;

  /** {@code restarted} says whether the node has run before. */
  public Replica(
      long self, boolean restarted, int shard, Replicated state, CopyLog log, ReplicaHost host) {
    this.grants = new LeaseGrants(host, restarted);
    this.self = self;
    this.shard = shard;
    this.local = new LocalCopy(state, log);
    this.host = host;
  }

  /**
   * Placements come in the order of their commits, though some may be skipped. Each must have been
   * decided after the coordinator heard of this run of the node.
   */
  public void place(Placement newest) {
    Copy own = newest.copyOn(self);
    boolean sameCopy = own != null && own.equals(copy);
    boolean sameRole = sameCopy && newest.epoch() == placement.epoch();
    placement = newest;
    copy = own;
    if (!sameRole) {
      resign();
      if (!newest.keptOn(self) || (damage != null && !sameCopy)) {
        local.clear();
        damage = null;
      } else if (damage != null && newest.inSync().equals(List.of(own))) {
        local.diverged();
        damage = null;
      }
      takeRole();
    } else if (primary != null) {
      primary.place(newest);
    }
    local.log.keepHistory(newest.ledBy(self) && !newest.away().isEmpty());
  }

  private void takeRole() {
    boolean inSync = copy != null && placement.inSync().contains(copy);
    if (!inSync && placement.epoch() > 0 && local.unreadable() != null) {
      local.clear(); // Other copies have taken over, and its files keep the log from being cut.
    }
    if (copy == null || damage != null || (inSync && local.loading())) {
      return;
    }
    if (inSync && local.unreadable() == null && lastEpoch() < placement.firstEpoch()) {
      local.clear();
    }
    if (!placement.restarts().isEmpty()) {
      reportRestart();
      return;
    }
    if (local.unreadable() != null) {
      local.clear(); // The coordinator knows, so the shard is starting again empty.
    }
    if (placement.ledBy(self)) {
      primary = new Primary(shard, placement.epoch(), copy, local, grants, host);
      primary.place(placement);
    } else {
      follower = new Follower(shard, placement, copy, local, grants, host);
      follower.advance();
    }
  }

  /**
   * A damaged copy must not replace its sound log. One without a role may hold operations that it
   * will have to undo, which a snapshot would rule out, so it waits until writes depend on it.
   */
  private boolean maySnapshot() {
    return damage == null && (primary != null || follower != null || local.log.congested());
  }

  private int lastEpoch() {
    return local.recent.history().lastEpoch();
  }

  private void reportRestart() {
    Restart restart = placement.restartOf(self);
    if (copy != null && restart != null && restart.index() == Restart.LOADING && !local.loading()) {
      String unreadable = local.unreadable();
      host.report(
          unreadable == null
              ? new CopyReport(Kind.LOADED, shard, epoch(), copy, index(), "")
              : new CopyReport(Kind.UNREADABLE, shard, epoch(), copy, unreadable));
    }
  }

  public void receive(ReplicaMessage message) {
    if (message.kind() == ReplicaMessage.Kind.RELEASE) {
      // It comes from an epoch that has ended, whether or not this node knows that yet.
      grants.release(message.epoch());
      if (primary != null) {
        primary.advance();
      }
      return;
    }
    if (message.epoch() != epoch()) {
      return;
    }
    if (primary != null) {
      primary.receive(message);
    } else if (follower != null) {
      follower.receive(message);
      if (local.loading()) {
        local.advance(maySnapshot());
      }
    }
  }

  /** Goes on with whatever waited for the disk. */
  public void logAdvanced() {
    boolean wasLoading = local.loading();
    local.advance(maySnapshot());
    if (primary != null) {
      primary.advance();
    } else if (follower != null) {
      follower.advance();
    } else if (wasLoading && !local.loading()) {
      takeRole();
    }
  }

  public void tick(long wallMillis) {
    logAdvanced();
    if (primary != null) {
      primary.tick(leaseMillis(wallMillis));
    } else if (damage != null && copy != null) {
      host.report(new CopyReport(Kind.DAMAGED, shard, epoch(), copy, damage));
    } else {
      reportRestart();
    }
  }

  /** Gives up the current role, and asks to be replaced. */
  public void damaged(String why) {
    damage = why;
    resign();
  }

  /** A shard's only copy goes on with rows that its operations no longer explain. */
  public void diverged() {
    local.diverged();
  }

  /**
   * Logs and replicates an operation that this primary has just applied. Its bytes are {@code head}
   * and then what remains of {@code body}, and are copied.
   */
  public void append(byte[] head, ByteBuffer body) {
    if (primary == null || !primary.level()) {
      throw new IllegalStateException("shard " + shard + " is not serving in epoch " + epoch());
    }
    primary.append(head, body);
  }

  public boolean leading() {
    return primary != null;
  }

  /** Whether this copy is the primary and has levelled with its backups. */
  public boolean serving() {
    return primary != null && primary.level();
  }

  /** The time now, for {@link #mayRead}. */
  public long leaseMillis(long wallMillis) {
    return leaseClock.now(host.monotonicMillis(), wallMillis);
  }

  /**
   * Whether this primary is sure to hold every write that was acknowledged when a read arrived. If
   * not, it asks its followers, whose answers are events of the shard.
   */
  public boolean mayRead(long arrivedMillis, long leaseMillis) {
    return primary != null && primary.mayRead(arrivedMillis, leaseMillis);
  }

  /** Whether the log is being replayed, so that the rows in memory are incomplete. */
  public boolean loading() {
    return local.loading();
  }

  public boolean hasFollowers() {
    return primary != null && primary.hasFollowers();
  }

  /** When false, an appended operation is never read, so it need not be encoded. */
  public boolean keepsOperations() {
    return local.log.durable() || hasFollowers();
  }

  /** Whether a follower or a disk is so far behind that new writes should wait. */
  public boolean backlogged() {
    return local.congested() || (primary != null && primary.backlogged());
  }

  /** Why this node's disk takes no writes; empty if it does. */
  public String diskFault() {
    return local.log.fault();
  }

  public boolean backupsFull() {
    return primary != null && primary.backupsFull();
  }

  public Placement placement() {
    return placement;
  }

  public int epoch() {
    return placement.epoch();
  }

  /** Where the log ends for this copy. */
  public long logPosition() {
    return local.logPosition();
  }

  /** The last operation applied here. */
  public long index() {
    return local.recent.index();
  }

  /** The last operation that every in-sync copy has in its log, and so may be acknowledged. */
  public long commit() {
    return local.recent.commit();
  }

  /** Gives up the current role. Half a snapshot is of no use to any other, and is deleted. */
  public void resign() {
    if (primary != null) {
      primary.close();
    }
    if (follower != null && local.partial() && !local.loading()) {
      local.clear();
    }
    primary = null;
    follower = null;
  }

  public void close() {
    resign();
    local.close();
  }
}
