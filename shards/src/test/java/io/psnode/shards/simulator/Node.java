package io.psnode.shards.simulator;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.ControlLink;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.consensus.VoteStore;
import io.psnode.shards.consensus.Voter;
import io.psnode.shards.liveness.Election;
import io.psnode.shards.liveness.FailureDetector;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.memory.MemoryHog;
import io.psnode.shards.placement.Drain;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.Replica;
import io.psnode.shards.replica.ReplicaHost;
import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.shards.shard.ShardResult;
import io.psnode.shards.simulator.Network.Plane;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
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
  private final NodeClock clock;
  private final FailureDetector detector;
  private final Election election;
  private final List<Runnable> heldByFreeze = new ArrayList<>();
  final Storage storage;
  private final VoteStore votes;
  private NodeInfo info;
  private Drain drain;
  private boolean saving;
  private ClusterMembers members = ClusterMembers.NONE;
  private long chosen;
  private boolean usurping;
  private Ballot lastCommitBallot = Ballot.NONE;
  private Long suspendedAtMillis;
  private boolean refusesDials;
  private boolean coordinating;
  private boolean frozen;
  private boolean stopped;
  private int openRequests;

  /** Whether every member has seen this one. */
  boolean up;

  /** Whether it drops what other copies send it, while its heartbeats go on. */
  boolean deafToShards;

  Node(World world, Machine machine) {
    this.world = world;
    this.machine = machine;
    this.id = machine.id;
    this.startMillis = world.nowMillis();
    this.clock = new NodeClock(world.timeline);
    this.storage = new Storage(world, this);
    this.info = machine.describe(storage.run());
    this.votes = storage.votes();
    this.voter = new Voter(id, this, votes, this::publish);
    this.coordinator = new Coordinator(id, info.run().number(), this);
    int silenceMillis = Math.min(2_000, 400 + world.shape.suspectMillis());
    this.detector = new FailureDetector(id, silenceMillis, this, clock.nowMillis());
    this.election = new Election(id, detector, voter.promised());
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

  /** The node that this one takes for the coordinator's. */
  long coordinator() {
    return chosen;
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
      refusesDials = true;
      for (Node other : world.alive()) {
        world.timeline.after(world.timeline.between(1, 20), () -> other.run(other::watchRowLinks));
      }
    }
  }

  /** A machine that loses power closes no connection, and refuses no dial. */
  void fallSilent() {
    crash();
    refusesDials = false;
  }

  void freeze() {
    frozen = true;
  }

  /** A freeze during which the monotonic clock stands still. */
  void suspend() {
    if (!frozen) {
      suspendedAtMillis = clock.nowMillis();
    }
    freeze();
  }

  void thaw() {
    if (suspendedAtMillis != null) {
      clock.resumeAt(suspendedAtMillis);
      suspendedAtMillis = null;
    }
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

  /** What Pekko says: the members, those that this node misses, and those that are up, by age. */
  void see(Set<Long> present, Set<Long> missed, List<Long> upByAge) {
    detector.members(present, missed);
    election.candidates(upByAge);
    review();
  }

  /** Runs a second coordinator, whatever the election says. */
  void usurp(boolean on) {
    usurping = on;
  }

  private void review() {
    ClusterState held = voter.held().version() >= state().version() ? voter.held() : state();
    long chosenBefore = chosen;
    chosen = election.choose(held, state());
    boolean leads = chosen == id || (usurping && up);
    boolean changed = !detector.verdict().equals(members);
    members = detector.verdict();
    if (changed) {
      world.trace(() -> this + " sees " + members);
    }
    if (leads != coordinating) {
      world.trace(() -> this + (leads ? " takes over" : " steps down"));
      coordinate(Coordinator::stepDown);
      coordinating = leads;
      coordinate(running -> running.takeOver(election.highest()));
      changed = true;
    }
    if (changed) {
      coordinate(running -> running.members(members, world.nowMillis()));
    }
    if (changed || chosen != chosenBefore) {
      announce();
    }
  }

  private void watchRowLinks() {
    for (NodeInfo known : state().nodes()) {
      Node other = world.node(known.id());
      if (other.equals(this) || world.network.isCut(Plane.ROWS, id, other.id)) {
        continue;
      }
      if (other.running()) {
        detector.heard(other.id);
      } else if (other.refusesDials) {
        detector.refused(other.id);
      }
    }
    review();
  }

  void handle(int shard, ShardRequest request) {
    shards.get(shard).handle(request, world.nowMillis());
  }

  @Override
  public long monotonicMillis() {
    return clock.nowMillis();
  }

  @Override
  public void wakeAfter(int shard, long millis) {
    world.timeline.after(clock.trueMillis(millis), () -> wake(shard));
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
    if (stopped) {
      return;
    }
    ReplicaMessage sent = world.bug.sending(world, this, message);
    world.audit.sent(sent);
    world.network.send(Plane.ROWS, id, node, () -> world.node(node).receive(sent));
  }

  @Override
  public void report(CopyReport report) {
    world.require(
        report.kind() != CopyReport.Kind.LOST_WRITES || machine.rolledBackInPlace,
        Violation.Rule.HONEST_LOSS,
        () -> this + " reports " + report + ", though its disk was never rolled back");
    if (report.kind() == CopyReport.Kind.FAILED || report.kind() == CopyReport.Kind.SILENT) {
      world.reached(HardCase.FOLLOWER_DROPPED_BY_ITS_PRIMARY);
    }
    send(chosen, new ControlMessage.Report(report));
  }

  void receive(ReplicaMessage message) {
    if (deafToShards) {
      return;
    }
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
    if (!(message instanceof ControlMessage.Presence
        || message instanceof ControlMessage.Testimony)) {
      world.trace(() -> this + " gets from " + from + " " + withoutState(message));
    }
    election.observe(message);
    if (message instanceof ControlMessage.ToVoter toVoter) {
      voter.receive(from, toVoter);
    } else if (message instanceof ControlMessage.Testimony testimony) {
      detector.receive(from, testimony);
    }
    review();
    if (message instanceof ControlMessage.ToCoordinator mail) {
      coordinate(running -> running.receive(from, mail, world.nowMillis()));
    } else if (message instanceof ControlMessage.Committed commit
        && commit.ballot().equals(voter.promised())
        && !commit.ballot().equals(lastCommitBallot)) {
      lastCommitBallot = commit.ballot();
      announce();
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

  /** Like {@link #run}, but often ahead of all that the node has missed in a freeze. */
  void runFirst(Runnable event) {
    if (frozen && world.timeline.chance(0.5)) {
      heldByFreeze.add(0, event);
    } else {
      run(event);
    }
  }

  private void tick() {
    if (running()) {
      watchRowLinks();
      detector.tick(clock.nowMillis());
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
      send(chosen, new ControlMessage.Presence(info, state().version(), election.highest()));
    }
  }

  private void publish(ClusterState state) {
    world.trace(() -> this + " learns of version " + state.version());
    detector.committed(state);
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
