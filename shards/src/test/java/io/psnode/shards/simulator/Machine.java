package io.psnode.shards.simulator;

import io.psnode.shards.consensus.Vote;
import io.psnode.shards.disk.SimulatedDisk;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.NodeRun;
import io.psnode.shards.state.Policy;
import java.util.BitSet;

/** What outlives a node's process: its id, its address and its disk. */
final class Machine {
  final long id;

  /** Null for a node without a data folder. */
  final SimulatedDisk disk;

  /** Whether votes go through the real files. That is slow, so most machines keep them here. */
  final boolean storesVotesAsFiles;

  Vote savedVote = Vote.NONE;

  /** The latest run. */
  Node node;

  long boots;
  boolean diskHung;
  boolean rolledBackInPlace;

  /** Whether nobody will start it again once it has stopped. */
  boolean retired;

  private final World world;
  private final boolean server;
  private final String host;
  private final String address;

  /** The shards whose last writes a power cut may have taken. */
  private final BitSet unsynced = new BitSet();

  private boolean damaged;
  private boolean replaced;

  Machine(World world, long id, boolean server, String host, String address) {
    this(world, id, server, host, address, world.timeline.chance(world.shape.durableShare()));
  }

  Machine(World world, long id, boolean server, String host, String address, boolean durable) {
    this.world = world;
    this.id = id;
    this.server = server;
    this.host = host;
    this.address = address;
    this.disk = durable ? new SimulatedDisk(world.timeline.between(0, 1 << 30)) : null;
    this.storesVotesAsFiles = world.timeline.chance(0.03);
  }

  NodeInfo describe(NodeRun run) {
    Shape shape = world.shape;
    Policy policy =
        new Policy(
            shape.shards(),
            shape.copies(),
            shape.servers(),
            0,
            world.checkpoints != null,
            shape.rebuildMillis());
    return new NodeInfo(id, run, address, host, "", "", server, disk != null, policy, false, "");
  }

  Node start() {
    node = new Node(world, this);
    world.membership.join(node);
    world.trace(() -> node + " starts as " + node.info());
    return node;
  }

  /** Without its data folder, what starts on the old address is another node. */
  void restart() {
    if (!node.stopped() || replaced) {
      return;
    }
    if (disk == null || retired) {
      replaced = true;
      world.membership.remove(node);
      world.start(server, host, address);
      return;
    }
    try {
      Node last = node;
      start();
      world.membership.remove(last);
    } catch (SimulatedDisk.Crash | Storage.StartFailure failed) {
      world.trace(() -> node + " fails to start: " + failed);
      world.timeline.after(300, this::restart);
    }
  }

  void restartOnceStopped() {
    if (!node.stopped() && node.info().leaving()) {
      world.timeline.after(300, this::restartOnceStopped);
    } else if (!retired) {
      restart();
    }
  }

  void cutPower() {
    node.fallSilent();
    boots++;
    if (disk != null) {
      disk.cutPower();
      unsynced.set(0, world.shape.fsyncMillis() > 0 ? world.shape.shards() : 0);
    }
  }

  /** From now on, any of its copies may turn out to be cut short or unreadable. */
  void damage() {
    damaged = true;
  }

  /** The coordinator counts this run's copy as in sync. */
  void trustedWith(int shard) {
    unsynced.clear(shard);
  }

  boolean goneForGood() {
    return node.stopped() && (disk == null || retired);
  }

  boolean damaged() {
    return damaged;
  }

  boolean mayHaveLost(int shard) {
    return goneForGood() || damaged || unsynced.get(shard);
  }

  /** Mends the disk, and starts the node again if it has a data folder. */
  void heal() {
    diskHung = false;
    if (disk != null) {
      disk.crashAfter(-1);
      restartOnceStopped();
    }
  }
}
