package io.psnode.actors.membership;

import static io.psnode.actors.membership.Membership.nowMillis;

import io.psnode.actors.membership.Membership.NotJoinedException;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.api.internal.HostPort;
import io.psnode.shards.state.NodeInfo;
import io.psnode.transport.Handshake.Welcome;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes one incarnation of a node to membership: calls on its seeds, on the nodes that it knows and
 * on those that have called, and follows {@link JoinRule}.
 */
final class Joiner {
  private static final Logger LOG = LoggerFactory.getLogger(Joiner.class);

  private static final long FIRST_RETRY_MILLIS = 100;
  private static final long LONGEST_RETRY_MILLIS = 1_000;

  /** A node that answers is asked this often at first, as a join may take a few requests. */
  private static final long EAGER_RETRY_MILLIS = 100;

  private static final int EAGER_ATTEMPTS = 50;

  /** Long enough for every member to have called since the port was bound. */
  private static final long LISTEN_MILLIS = 2 * AbsenteeCalls.ROUND_MILLIS;

  /**
   * Extra time for handshakes that queued up while the node started, and are answered together with
   * its handshake with itself.
   */
  private static final long BACKLOG_MILLIS = 250;

  /**
   * How long to keep asking one member, since Pekko ignores a welcome from any but the last one
   * asked.
   */
  private static final long MEMBER_TIMEOUT_MILLIS = 5_000;

  private static final long WELCOME_TIMEOUT_MILLIS = 20_000;
  private static final long QUIET_MILLIS = 1_000;
  private static final long NEWS_MILLIS = 5_000;
  private static final long REMINDER_MILLIS = 60_000;

  private final NodeSettings settings;
  private final NodeHandshaker handshaker;
  private final SeedCaller caller;
  private final ClusterSystem system;
  private final Membership.Host node;
  private final SilentSides silentSides;
  private final LastYield lastYield;
  private final long boundMillis;
  private final boolean mayGiveUp;
  private final boolean returning;
  private final long startMillis = nowMillis();
  private final Seed ownAddress;
  private final Map<Seed, SeedPoll> polls = new HashMap<>();

  private boolean formed;
  private boolean awaitsFirstVote;
  private long welcomeDueMillis = Long.MAX_VALUE;
  private long firstJoinMillis;
  private long lastAskedMillis;
  private @Nullable Welcome lastAsked;
  private @Nullable CompletableFuture<String> portCheck;
  private String silentPort = "";
  private String logged = "";
  private long loggedMillis = startMillis + QUIET_MILLIS - NEWS_MILLIS;

  /** {@code mayGiveUp} is false once the node has been a member: it then waits for ever. */
  Joiner(
      NodeSettings settings,
      NodeHandshaker handshaker,
      SeedCaller caller,
      ClusterSystem system,
      Membership.Host node,
      SilentSides silentSides,
      LastYield lastYield,
      long boundMillis,
      boolean mayGiveUp) {
    this.settings = settings;
    this.handshaker = handshaker;
    this.caller = caller;
    this.system = system;
    this.node = node;
    this.silentSides = silentSides;
    this.lastYield = lastYield;
    this.boundMillis = boundMillis;
    this.mayGiveUp = mayGiveUp;
    this.returning = handshaker.clusterId() != null;
    this.ownAddress = new Seed(handshaker.address(), false);
  }

  /** How the log says that the node has become a member. */
  String outcome() {
    return returning ? "Back in" : formed ? "Formed" : "Joined";
  }

  /** Takes the next step without blocking, or throws {@link NotJoinedException}. */
  void advance() {
    // Were others let in sooner, a crash of the founder could leave a cluster that has no voter.
    if (awaitsFirstVote && node.hasSavedAVote()) {
      awaitsFirstVote = false;
      system.joinItself();
    }
    if (formed) {
      return;
    }
    take(nextStep());
    Duration timeout = settings.joinTimeout;
    if (mayGiveUp && !formed && timeout != null && nowMillis() - boundMillis > timeout.toMillis()) {
      throw new NotJoinedException(
          "could not join within --join-timeout (%.1f s); it was waiting for %s"
              .formatted(timeout.toMillis() / 1e3, handshaker.waitingFor()),
          false);
    }
  }

  /**
   * Whether requests to join have gone unanswered for long. If a welcome was lost, the members may
   * have removed this incarnation already, and will never hear it again.
   */
  boolean isIgnored() {
    return !formed && nowMillis() > welcomeDueMillis;
  }

  private long waitedMillis() {
    return nowMillis() - startMillis;
  }

  private JoinRule.Step nextStep() {
    Set<Seed> binding = new LinkedHashSet<>(settings.seeds);
    handshaker.callers().keySet().forEach(address -> binding.add(new Seed(address, false)));
    Set<Seed> contacts = new LinkedHashSet<>(binding);
    node.heldState().nodes().forEach(known -> contacts.add(addressOf(known)));
    Seed yieldedTo = lastYield.awaited(nowMillis());
    if (yieldedTo != null) {
      contacts.add(yieldedTo);
    }
    polls.keySet().removeIf(seed -> !contacts.contains(seed) && !seed.equals(ownAddress));
    pollOf(ownAddress);
    Map<Seed, SeedAnswer> answers = new LinkedHashMap<>();
    for (Seed seed : contacts) {
      // A node knows its own address, even one that cannot be reached from inside its container.
      answers.put(seed, seed.equals(ownAddress) ? new SeedAnswer.Self() : pollOf(seed).answer);
    }
    if (!returning) {
      return JoinRule.forNewNode(answers);
    }
    answers
        .values()
        .removeIf(
            answer ->
                answer instanceof SeedAnswer.Member member
                    && silentSides.avoids(member.side(), nowMillis()));
    return (mayGiveUp ? JoinRule.refuseTwin(answers) : Optional.<JoinRule.Step>empty())
        .orElseGet(
            () ->
                JoinRule.forReturningNode(
                    handshaker.id(),
                    answers,
                    mayGiveUp ? binding : Set.of(),
                    yieldedTo,
                    waitedMillis()));
  }

  static Seed addressOf(NodeInfo known) {
    return new Seed(HostPort.parse(known.address()), false);
  }

  private void take(JoinRule.Step step) {
    if (step instanceof JoinRule.GiveUp giveUp) {
      throw new NotJoinedException(giveUp.message(settings), giveUp.wrongFolder());
    } else if (step instanceof JoinRule.Join join) {
      joinOneOf(join.members());
    } else if (lastAsked != null) {
      if (nowMillis() - lastAskedMillis > MEMBER_TIMEOUT_MILLIS) {
        // The cluster that it tried to join is gone, and no welcome is on its way any more.
        lastAsked = null;
        handshaker.giveUpJoining();
      }
    } else if (step instanceof JoinRule.Wait wait) {
      await(wait.reason());
    } else if (returning) {
      formed = true;
      handshaker.formAgain(node.heldState().placements().size());
      system.joinItself();
    } else {
      foundAfterListening();
    }
  }

  private void joinOneOf(List<Welcome> members) {
    Optional<String> fault = ownAddressFault();
    if (fault.isPresent()) {
      // A member that no one can send rows to would hold up the others.
      await("its own advertised address " + fault.get());
      return;
    }
    if (lastAsked == null) {
      firstJoinMillis = nowMillis();
    }
    long turn = (nowMillis() - firstJoinMillis) / MEMBER_TIMEOUT_MILLIS;
    Welcome member = members.get((int) (turn % members.size()));
    HostPort clusterAddress = HostPort.parse(member.node().clusterAddress());
    if (portCheck == null && isNewHandshake(member)) {
      lastAsked = member;
      lastAskedMillis = nowMillis();
      handshaker.joinThrough(member);
      // A node that was removed over a broken link would otherwise come and go until that mends.
      portCheck = system.findSilentMember(clusterAddress, handshaker.id());
    } else if (portCheck != null && portCheck.isDone() && lastAsked != null) {
      silentPort = portCheck.join();
      portCheck = null;
      if (silentPort.isEmpty()) {
        system.join(HostPort.parse(lastAsked.node().clusterAddress()));
        welcomeDueMillis = Math.min(welcomeDueMillis, nowMillis() + WELCOME_TIMEOUT_MILLIS);
      } else if (turn > 0
          && lastYield.awaited(nowMillis()) == null
          && member.node().standing() != null
          && member.node().standing().side() != null) {
        silentSides.avoid(member.node().standing().side(), nowMillis());
      }
    }
    if (turn == 0) {
      handshaker.waitFor("member " + member.node().address() + " to let it in");
    } else if (!silentPort.isEmpty()) {
      await(
          "the member whose cluster port is %s (that and %s must reach each other; check --host)"
              .formatted(silentPort, handshaker.clusterAddress()));
    } else {
      await("the members to let it in");
    }
  }

  /** Each request to join needs a fresh handshake, so that the cluster's id is never stale. */
  @SuppressWarnings("ReferenceEquality")
  private boolean isNewHandshake(Welcome member) {
    return member != lastAsked;
  }

  private void foundAfterListening() {
    handshaker.waitFor("members of an earlier run to call, before it forms a cluster");
    // With port 0 there is no need to listen: no member can know a port that was just picked.
    if (settings.port != 0) {
      SeedPoll own = pollOf(ownAddress);
      if (own.attempts == 0
          || nowMillis() < own.firstAnswerMillis + BACKLOG_MILLIS
          || nowMillis() < boundMillis + LISTEN_MILLIS) {
        return;
      }
      ownAddressFault()
          .ifPresent(fault -> LOG.warn("This node cannot reach its advertised address {}", fault));
    }
    String clusterId = UUID.randomUUID().toString();
    formed = handshaker.tryToFound(clusterId);
    if (formed) {
      node.found(clusterId);
      awaitsFirstVote = true;
    }
  }

  /** A node that has been a member here is not held up by what it got by with then. */
  private Optional<String> ownAddressFault() {
    SeedAnswer answer = pollOf(ownAddress).answer;
    if (answer instanceof SeedAnswer.Self || !mayGiveUp) {
      return Optional.empty();
    }
    String why =
        answer instanceof SeedAnswer.Unknown unknown ? unknown.reason() : "another node is there";
    return Optional.of(ownAddress + " (" + why + "); check --host and --advertised-port");
  }

  /** Logs a new reason within seconds, and an old one once a minute. */
  private void await(String reason) {
    handshaker.waitFor(reason);
    long silence = nowMillis() - loggedMillis;
    if (silence >= (reason.equals(logged) ? REMINDER_MILLIS : NEWS_MILLIS)) {
      LOG.info("Waiting for {}", reason);
      logged = reason;
      loggedMillis = nowMillis();
    }
  }

  private SeedPoll pollOf(Seed seed) {
    SeedPoll poll = polls.computeIfAbsent(seed, SeedPoll::new);
    poll.advance();
    return poll;
  }

  /** Keeps asking one seed, one call at a time and ever more slowly. */
  private final class SeedPoll {
    private final Seed seed;
    private SeedAnswer answer = SeedAnswer.PENDING;
    private @Nullable CompletableFuture<SeedAnswer> open;
    private int attempts;
    private long firstAnswerMillis;
    private long nextMillis = nowMillis();

    SeedPoll(Seed seed) {
      this.seed = seed;
    }

    void advance() {
      if (open != null && open.isDone()) {
        answer = open.join();
        open = null;
        firstAnswerMillis = attempts == 0 ? nowMillis() : firstAnswerMillis;
        boolean eager = !(answer instanceof SeedAnswer.Unknown) && attempts < EAGER_ATTEMPTS;
        long pause = FIRST_RETRY_MILLIS << Math.min(attempts++, 10);
        nextMillis =
            nowMillis() + Math.min(pause, eager ? EAGER_RETRY_MILLIS : LONGEST_RETRY_MILLIS);
      }
      if (open == null && !(answer instanceof SeedAnswer.Self) && nowMillis() >= nextMillis) {
        open = caller.ask(seed);
      }
    }
  }
}
