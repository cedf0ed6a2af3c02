package io.psnode.shards.simulator;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.consensus.ControlLink;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.consensus.VoteStore;
import io.psnode.shards.consensus.Voter;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.memory.MemoryHog;
import io.psnode.shards.placement.Drain;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.Replica;
import io.psnode.shards.replica.ReplicaHost;
import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.shard.ShardResult;
import io.psnode.shards.simulator.Network.Plane;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** One run of a node: the real state machines, driven as the actors drive them. */
final class Node implements ControlLink, ReplicaHost {
  private static final ShardResult BEHIND =
      ShardResult.refused(ErrorCode.RETRY, "this node is behind");

  final long id;
  final Machine machine;
  final long startMillis;
  final Arena arena = new Arena(1L << 30);
  final MemoryHog hog = new MemoryHog(arena);
  final List<Shard> shards = new ArrayList<>();
  final Voter voter;

  /** Null in a run without checkpoints. */
  final SimulatedCheckpoints checkpoints;

  private final World world;
  private final Coordinator coordinator;
  private final List<Runnable> heldByFreeze = new ArrayList<>();
  final Storage storage;
  private final VoteStore votes;
  private NodeInfo info;
  private Drain drain;
  private boolean saving;
  private ClusterMembers members = ClusterMembers.NONE;
  private boolean coordinating;
  private boolean frozen;
  private boolean stopped;
  private int openRequests;

  /** Whether every member has seen this one. */
  boolean up;

  Node(World world, Machine machine) {
    this.world = world;
    this.machine = machine;
    this.id = machine.id;
    this.startMillis = world.nowMillis();
    this.storage = new Storage(world, this);
    this.info = machine.describe(storage.run());
    this.votes = storage.votes();
    this.voter = new Voter(id, this, votes, this::publish);
    this.coordinator = new Coordinator(id, info.run().number(), this);
    this.checkpoints = world.checkpoints == null ? null : new SimulatedCheckpoints(world, this);
    for (int shard = 0; info.server() && shard < world.shape.shards(); shard++) {
      shards.add(new Shard(info, shard, arena, world.bug.logOf(storage.logOf(shard)), this));
    }
    world.timeline.after(world.timeline.between(1, Replica.TICK_MILLIS), this::tick);
  }

  NodeInfo info() {
    return info;
  }

  ClusterState state() {
    return voter.committed();
  }

  ClusterMembers members() {
    return members;
  }

  boolean running() {
    return !stopped && !frozen;
  }

  boolean stopped() {
    return stopped;
  }

  boolean coordinating() {
    return coordinating && !stopped;
  }

  boolean hasSavedAVote() {
    return !info.durable() || votes.saved() > 0;
  }

  int openRequests() {
    return openRequests;
  }

  /** The shard's placement as this node knows it. */
  Placement placement(int shard) {
    return state().placements().isEmpty() ? Placement.NOWHERE : state().placements().get(shard);
  }

  void crash() {
    if (!stopped) {
      stopped = true;
      hog.release();
      shards.forEach(Shard::close);
      world.require(
          arena.used() == 0,
          Violation.Rule.PROGRESS,
          () -> this + " leaked " + arena.used() + " bytes");
    }
  }

  void freeze() {
    frozen = true;
  }

  void thaw() {
    frozen = false;
    List<Runnable> held = List.copyOf(heldByFreeze);
    heldByFreeze.clear();
    held.forEach(this::run);
  }

  void leave() {
    if (drain == null) {
      info = info.asLeaving();
      drain = new Drain(info);
    }
  }

  /** The log has news for a shard. */
  void wake(int shard) {
    run(
        () -> {
          shards.get(shard).logAdvanced(world.nowMillis());
          world.audit.inspect(this, shard);
        });
  }

  void see(ClusterMembers now) {
    if (!now.equals(members)) {
      members = now;
      coordinate(running -> running.members(now, world.nowMillis()));
    }
  }

  void coordinating(boolean now) {
    if (now != coordinating) {
      coordinate(Coordinator::stepDown);
      coordinating = now;
      coordinate(running -> running.members(members, world.nowMillis()));
    }
  }

  /** Does nothing unless the coordinator runs here. */
  void coordinate(Consumer<Coordinator> event) {
    if (coordinating) {
      event.accept(coordinator);
    }
  }

  /** What a session does with a part of a frame. */
  void take(Part part, Consumer<Part.Answer> reply) {
    run(
        () -> {
          if (state().version() < part.version()) {
            reply.accept(new Part.Answer(BEHIND, 0, null));
            return;
          }
          Consumer<ShardResult> audit = world.audit.arriving(this, part);
          openRequests++;
          Consumer<Part.Answer> answered =
              answer -> {
                openRequests--;
                if (!stopped) {
                  audit.accept(answer.verdict());
                  reply.accept(answer);
                }
              };
          shards.get(part.shard()).handle(part.attempt(answered), world.nowMillis());
          world.audit.inspect(this, part.shard());
        });
  }

  @Override
  public void send(long node, ControlMessage message) {
    world.history.sent(this, message);
    if (!members.gone(node)) {
      // Whichever run of the node is there by then gets it.
      world.network.send(Plane.CONTROL, id, node, () -> world.node(node).receive(id, message));
    }
  }

  @Override
  public void send(long node, ReplicaMessage message) {
    ReplicaMessage sent = world.bug.sending(world, this, message);
    world.audit.sent(sent);
    world.network.send(Plane.ROWS, id, node, () -> world.node(node).receive(sent));
  }

  @Override
  public void report(CopyReport report) {
    if (report.kind() == CopyReport.Kind.FAILED) {
      world.reached(HardCase.FOLLOWER_DROPPED_BY_ITS_PRIMARY);
    }
    send(voter.coordinator(), new ControlMessage.Report(report));
  }

  void receive(ReplicaMessage message) {
    run(
        () -> {
          world.trace(() -> this + " gets " + message);
          shards.get(message.shard()).receive(world.bug.arriving(this, message), world.nowMillis());
          world.audit.inspect(this, message.shard());
        });
  }

  private void receive(long from, ControlMessage message) {
    run(() -> deliver(from, message));
  }

  private void deliver(long from, ControlMessage message) {
    if (members.gone(from)) {
      return;
    }
    if (!(message instanceof ControlMessage.Presence)) {
      world.trace(() -> this + " gets from " + from + " " + withoutState(message));
    }
    if (message instanceof ControlMessage.ToVoter toVoter) {
      long before = voter.coordinator();
      voter.receive(from, toVoter);
      if (voter.coordinator() != before) {
        announce();
      }
    } else if (message instanceof ControlMessage.ToCoordinator mail) {
      coordinate(running -> running.receive(from, mail, world.nowMillis()));
    }
  }

  private static String withoutState(ControlMessage message) {
    return message.toString().replaceFirst(", nextId=.*", "...");
  }

  /** Runs an event now, after a freeze, or never if the process has ended. */
  void run(Runnable event) {
    if (running()) {
      event.run();
    } else if (!stopped) {
      heldByFreeze.add(event);
    }
  }

  private void tick() {
    if (running()) {
      world.membership.gossip(this);
    }
    if (running()) {
      storage.tick();
      if (!info.diskFault().equals(storage.fault())) {
        info = info.withDiskFault(storage.fault());
        world.reached(HardCase.STEPPED_ASIDE_FOR_ITS_DISK);
      }
      for (int shard = 0; shard < shards.size(); shard++) {
        shards.get(shard).tick(world.nowMillis());
        world.audit.inspect(this, shard);
      }
      announce();
      coordinate(running -> running.tick(world.nowMillis()));
      if (checkpoints != null) {
        checkpoints.machines.tick();
      }
      drain();
    }
    if (!stopped) {
      world.timeline.after(Replica.TICK_MILLIS, this::tick);
    }
  }

  private void drain() {
    Drain.Stage stage = drain == null ? null : drain.tick(state(), members);
    if (stage == Drain.Stage.SAVING && checkpoints == null) {
      drain.saved();
    } else if (stage == Drain.Stage.SAVING && !saving) {
      saving = true;
      checkpoints
          .machines
          .lastCheckpoint()
          .whenComplete(
              (name, failure) -> {
                saving = false;
                drain.saved();
              });
    } else if (stage == Drain.Stage.DONE) {
      world.trace(() -> this + " stops in good order");
      crash();
      storage.close();
      world.membership.remove(this);
    }
  }

  private void announce() {
    if (up) {
      send(voter.coordinator(), new ControlMessage.Presence(info, state().version()));
    }
  }

  private void publish(ClusterState state) {
    world.trace(() -> this + " learns of version " + state.version());
    for (int shard = 0; !state.placements().isEmpty() && shard < shards.size(); shard++) {
      shards.get(shard).update(state, world.nowMillis());
      world.audit.inspect(this, shard);
    }
  }

  @Override
  public String toString() {
    return "node " + id;
  }
}
