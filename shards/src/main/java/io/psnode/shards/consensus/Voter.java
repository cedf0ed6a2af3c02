package io.psnode.shards.consensus;

import io.psnode.shards.consensus.ControlMessage.Accept;
import io.psnode.shards.consensus.ControlMessage.AcceptProgress;
import io.psnode.shards.consensus.ControlMessage.Accepted;
import io.psnode.shards.consensus.ControlMessage.Committed;
import io.psnode.shards.consensus.ControlMessage.Outbid;
import io.psnode.shards.consensus.ControlMessage.Prepare;
import io.psnode.shards.consensus.ControlMessage.Promise;
import io.psnode.shards.state.ClusterState;
import java.util.ArrayDeque;
import java.util.List;
import java.util.function.Consumer;

/**
 * A node's share of the coordinator's memory: a Paxos acceptor. Every node has one; the state says
 * whose count. It answers a coordinator only once the answer would outlive a power cut.
 */
public final class Voter {
  private record Answer(long vote, long to, ControlMessage message) {}

  /** Coordinators ask again, so older answers can be dropped while the disk hangs. */
  private static final int MAX_WAITING_ANSWERS = 64;

  private final long self;
  private final ControlLink link;
  private final VoteStore store;
  private final Consumer<ClusterState> onCommitted;
  private final ArrayDeque<Answer> waiting = new ArrayDeque<>();
  private Vote vote;
  private long voteNumber;
  private ClusterState committed = ClusterState.UNKNOWN;

  /** {@code onCommitted} sees ever newer states. */
  public Voter(long self, ControlLink link, VoteStore store, Consumer<ClusterState> onCommitted) {
    this.self = self;
    this.link = link;
    this.store = store;
    this.onCommitted = onCommitted;
    this.vote = store.initial();
  }

  /** Makes this node the first voter of a new cluster, unless it has voted in one before. */
  public void bootstrap() {
    if (vote.held().voters().isEmpty()) {
      change(new Vote(vote.promised(), Ballot.NONE, ClusterState.initial(List.of(self))));
    }
  }

  public void receive(long from, ControlMessage.ToVoter message) {
    if (message instanceof Prepare prepare && !outbid(from, prepare.ballot())) {
      if (!prepare.ballot().equals(vote.promised())) {
        change(new Vote(prepare.ballot(), vote.heldBallot(), vote.held()));
      }
      answer(from, new Promise(vote.promised(), vote.heldBallot(), vote.held()));
    } else if (message instanceof Accept accept && !outbid(from, accept.ballot())) {
      hold(accept.ballot(), accept.state());
      answer(from, Accepted.of(accept.ballot(), accept.state()));
    } else if (message instanceof AcceptProgress accept && !outbid(from, accept.ballot())) {
      if (vote.heldBallot().equals(accept.ballot()) && accept.progress().buildsOn(vote.held())) {
        hold(accept.ballot(), accept.progress().applyTo(vote.held()));
        answer(from, Accepted.of(accept.ballot(), vote.held()));
      }
    } else if (message instanceof Committed commit) {
      if (!outbid(from, commit.ballot())) {
        hold(commit.ballot(), commit.state());
      }
      if (commit.state().version() > committed.version()) {
        committed = commit.state();
        onCommitted.accept(committed);
      }
    }
  }

  /** Sends the answers that waited for the store. Call it whenever that may have saved a vote. */
  public void storeAdvanced() {
    while (!waiting.isEmpty() && waiting.element().vote() <= store.saved()) {
      Answer answer = waiting.remove();
      link.send(answer.to(), answer.message());
    }
  }

  /** The ballot of the newest coordinator that this node has heard from. */
  public Ballot promised() {
    return vote.promised();
  }

  /** The newest state that this run of the node knows to be committed. */
  public ClusterState committed() {
    return committed;
  }

  /** The last state accepted, in this run or before. It may never be committed. */
  public ClusterState held() {
    return vote.held();
  }

  private boolean outbid(long from, Ballot ballot) {
    boolean lower = ballot.compareTo(vote.promised()) < 0;
    if (lower) {
      link.send(from, new Outbid(vote.promised()));
    }
    return lower;
  }

  private void hold(Ballot ballot, ClusterState state) {
    if (!vote.heldBallot().equals(ballot) || state.isNewerThan(vote.held())) {
      change(new Vote(ballot, ballot, state));
    }
  }

  private void change(Vote next) {
    vote = next;
    voteNumber = store.save(next);
  }

  private void answer(long to, ControlMessage message) {
    if (waiting.size() == MAX_WAITING_ANSWERS) {
      waiting.remove();
    }
    waiting.add(new Answer(voteNumber, to, message));
    storeAdvanced();
  }
}
