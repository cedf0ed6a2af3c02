package io.psnode.shards.simulator;

import io.psnode.shards.consensus.Vote;
import io.psnode.shards.consensus.VoteStore;
import io.psnode.shards.disk.SimulatedDisk;
import io.psnode.shards.folder.NodeStore;
import io.psnode.shards.log.CopyLog;
import io.psnode.shards.log.LogHost;
import io.psnode.shards.log.LogSettings;
import io.psnode.shards.log.WriteAheadLog;
import io.psnode.shards.state.NodeRun;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.concurrent.Executor;

/** One run's use of its machine's disk: the real log, with simulated threads. */
final class Storage {
  static final class StartFailure extends RuntimeException {
    StartFailure(IOException cause) {
      super(cause);
    }
  }

  private final World world;
  private final Node node;
  private final Machine machine;
  private final BitSet woken = new BitSet();
  private NodeStore store;
  private WriteAheadLog log;

  Storage(World world, Node node) {
    this.world = world;
    this.node = node;
    this.machine = node.machine;
    if (machine.disk != null) {
      start();
    }
  }

  private void start() {
    Shape shape = world.shape;
    long boot = world.bug == PlantedBug.POWER_CUT_UNNOTICED ? 0 : machine.boots;
    LogSettings settings =
        new LogSettings(shape.shards(), machine.id, boot, shape.fsyncMillis(), shape.logBytes());
    LogHost host =
        new LogHost(
            new DiskThread(2),
            new DiskThread(20),
            new DiskThread(10),
            new DiskThread(10),
            world::nowMillis,
            () -> 0,
            this::wake);
    try {
      store = new NodeStore(machine.disk, machine.id, shape.shards());
      log = store.start(settings, host, world.nowMillis(), new DiskThread(5), this::voteSaved);
    } catch (IOException failure) {
      throw new StartFailure(failure);
    }
    if (log.status().snapshotBytes() > 0) {
      world.reached(HardCase.RESTART_FROM_A_SNAPSHOT);
    }
  }

  NodeRun run() {
    return store == null ? NodeRun.ONLY : store.run();
  }

  int damagedCopies() {
    return log.status().damagedCopies();
  }

  CopyLog logOf(int shard) {
    return log == null ? CopyLog.EPHEMERAL : log.copy(shard);
  }

  VoteStore votes() {
    return store == null ? VoteStore.EPHEMERAL : machine.storesVotesAsFiles ? store : new Votes();
  }

  String fault() {
    return log == null ? "" : log.fault().isEmpty() ? store.fault() : log.fault();
  }

  void tick() {
    if (log != null) {
      log.tick();
      store.retry();
    }
  }

  /** An orderly stop, which fails like any other use of the disk. */
  void close() {
    try {
      if (log != null && !machine.diskHung) {
        log.close();
      }
    } catch (IOException | SimulatedDisk.Crash failed) {
      world.trace(() -> node + " could not close its log: " + failed);
    }
  }

  private void wake(int shard) {
    if (!woken.get(shard) && shard < node.shards.size()) {
      woken.set(shard);
      world.timeline.after(
          0,
          () -> {
            woken.clear(shard);
            node.wake(shard);
          });
    }
  }

  private void voteSaved() {
    world.timeline.after(0, () -> node.run(node.voter::storeAdvanced));
  }

  /** Runs its tasks in order, each after a while, and none while the disk hangs. */
  private final class DiskThread implements Executor {
    private final ArrayDeque<Runnable> tasks = new ArrayDeque<>();
    private final int maxMillis;

    DiskThread(int maxMillis) {
      this.maxMillis = maxMillis;
    }

    @Override
    public void execute(Runnable task) {
      tasks.add(task);
      if (tasks.size() == 1) {
        schedule(world.timeline.between(0, world.timeline.chance(0.03) ? 300 : maxMillis));
      }
    }

    private void schedule(int millis) {
      world.timeline.after(millis, () -> node.run(this::runNext));
    }

    private void runNext() {
      if (machine.diskHung) {
        schedule(100);
        return;
      }
      try {
        tasks.element().run();
      } catch (SimulatedDisk.Crash crash) {
        world.struck.add(Fault.CRASH_IN_A_DISK_CALL);
        node.crash();
      }
      tasks.remove();
      if (!tasks.isEmpty()) {
        schedule(world.timeline.between(0, 1));
      }
    }
  }

  /** Saves votes as slowly as the files would. */
  private final class Votes implements VoteStore {
    private final Executor thread = new DiskThread(5);
    private long saves;
    private long saved;

    @Override
    public Vote initial() {
      return machine.savedVote;
    }

    @Override
    public long save(Vote vote) {
      long number = ++saves;
      thread.execute(
          () -> {
            machine.savedVote = vote;
            saved = number;
            node.voter.storeAdvanced();
          });
      return number;
    }

    @Override
    public long saved() {
      return world.bug == PlantedBug.VOTE_NOT_AWAITED ? saves : saved;
    }
  }
}
