package io.psnode.shards.simulator;

import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.simulator.Violation.Rule;
import io.psnode.shards.state.ClusterState;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/** Sees every commit as it is made, and checks that all of them form one history. */
final class History {
  private record Slot(Ballot ballot, long version) {}

  private final World world;
  private final Map<Slot, ClusterState> proposals = new HashMap<>();
  private final NavigableMap<Long, ClusterState> committed = new TreeMap<>();
  private final Map<String, Long> decidedNotes = new HashMap<>();
  private final List<BiConsumer<ClusterState, ClusterState>> listeners = new ArrayList<>();
  private long overruledAfter = -1;
  private ClusterState newest = ClusterState.UNKNOWN;
  private Ballot newestBallot = Ballot.NONE;

  History(World world) {
    this.world = world;
    committed.put(0L, newest);
  }

  ClusterState newest() {
    return newest;
  }

  /** The listener gets the state before and the state after. */
  void onCommit(BiConsumer<ClusterState, ClusterState> listener) {
    listeners.add(listener);
  }

  /** A coordinator has said that every state from {@code version} on has this note. */
  void decided(String note, long version) {
    if (version <= overruledAfter) {
      return;
    }
    decidedNotes.put(note, version);
    committed.tailMap(version).values().forEach(this::requireDecisions);
  }

  void sent(Node from, ControlMessage message) {
    if (message instanceof ControlMessage.Committed commit) {
      ClusterState state = commit.state();
      ClusterState known = committed.putIfAbsent(state.version(), state);
      if (known == null) {
        admit(from, commit);
      } else {
        world.require(known.equals(state), Rule.ONE_HISTORY, () -> known + " is not " + state);
      }
    } else if (message instanceof ControlMessage.Accept accept) {
      proposed(accept.ballot(), accept.state());
    } else if (message instanceof ControlMessage.Outbid) {
      world.reached(HardCase.COORDINATOR_OUTBID);
    }
  }

  /** An operator has overruled the voters, so what only the lost ones held may be forgotten. */
  void overruled() {
    overruledAfter = newest.version();
    decidedNotes.clear();
  }

  boolean wasOverruled() {
    return overruledAfter >= 0;
  }

  private void proposed(Ballot ballot, ClusterState state) {
    ClusterState known = proposals.putIfAbsent(new Slot(ballot, state.version()), state);
    world.require(
        known == null || known.equals(state),
        Rule.ONE_HISTORY,
        () -> ballot + " proposes two states as version " + state.version());
  }

  private void admit(Node from, ControlMessage.Committed commit) {
    ClusterState state = commit.state();
    world.trace(() -> from + " commits " + describe(state));
    requireDecisions(state);
    requireOrder(committed.lowerEntry(state.version()).getValue(), state);
    if (state.version() < newest.version()) {
      requireOrder(state, committed.higherEntry(state.version()).getValue());
      return;
    }
    noteHardCases(from, commit);
    ClusterState before = newest;
    newest = state;
    newestBallot = commit.ballot();
    listeners.forEach(listener -> listener.accept(before, state));
  }

  private void noteHardCases(Node from, ControlMessage.Committed commit) {
    ClusterState state = commit.state();
    if (newest.version() > 0 && commit.ballot().node() != newestBallot.node()) {
      world.reached(HardCase.COORDINATOR_CHANGED);
      if (!state.voters().equals(newest.voters())) {
        world.reached(HardCase.VOTER_CHANGE_FOUND_UNFINISHED);
      }
    }
    List<Long> former = state.formerVoters();
    if (!former.isEmpty()
        && 2 * former.stream().filter(from.members()::gone).count() == former.size()) {
      world.reached(HardCase.COMMIT_BY_HALF_THE_VOTERS);
    }
  }

  private void requireDecisions(ClusterState state) {
    decidedNotes.forEach(
        (note, version) ->
            world.require(
                state.version() < version || state.notes().containsKey(note),
                Rule.ONE_HISTORY,
                () -> "version " + state.version() + " has forgotten " + note));
  }

  private void requireOrder(ClusterState earlier, ClusterState later) {
    if (earlier.version() <= overruledAfter && later.version() > overruledAfter) {
      return;
    }
    boolean follows =
        earlier.nextId() <= later.nextId()
            && earlier.placements().size() <= later.placements().size();
    for (int shard = 0; follows && shard < earlier.placements().size(); shard++) {
      Placement old = earlier.placements().get(shard);
      Placement now = later.placements().get(shard);
      follows =
          old.epoch() < now.epoch()
              || (old.epoch() == now.epoch() && Objects.equals(old.primary(), now.primary()));
    }
    world.require(
        follows, Rule.ONE_HISTORY, () -> describe(later) + " cannot follow " + describe(earlier));
  }

  private static String describe(ClusterState state) {
    return "version %d, voters %s after %s, %s"
        .formatted(state.version(), state.voters(), state.formerVoters(), state.placements());
  }
}
