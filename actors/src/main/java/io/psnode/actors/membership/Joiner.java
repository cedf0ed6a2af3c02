package io.psnode.actors.membership;

import io.psnode.actors.settings.ActorSystems;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.api.internal.HostPort;
import io.psnode.transport.Handshake.Welcome;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.apache.pekko.cluster.Cluster;
import org.apache.pekko.cluster.MemberStatus;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes a node from its start to membership: polls the seeds and follows {@link JoinRule}. */
public final class Joiner {
  private static final Logger LOG = LoggerFactory.getLogger(Joiner.class);

  private static final long TICK_MILLIS = 25;
  private static final long FIRST_RETRY_MILLIS = 100;
  private static final long LONGEST_RETRY_MILLIS = 1_000;

  /**
   * How long the first seed listens before it forms a cluster: long enough for every member of a
   * running one to have contacted it.
   */
  private static final long LISTEN_MILLIS = 2 * SeedWatch.ROUND_MILLIS;

  /**
   * Extra time for handshakes that queued up while the node started, and are answered together with
   * its handshake with itself.
   */
  private static final long BACKLOG_MILLIS = 500;

  /**
   * How long to keep asking one member, since Pekko ignores a welcome from any but the last one
   * asked.
   */
  private static final long MEMBER_TIMEOUT_MILLIS = 5_000;

  private static final long QUIET_MILLIS = 1_000;
  private static final long NEWS_MILLIS = 5_000;
  private static final long REMINDER_MILLIS = 60_000;

  private final NodeSettings settings;
  private final NodeHandshaker handshaker;
  private final SeedCaller caller;
  private final Cluster cluster;
  private final Runnable bootstrap;
  private final long boundMillis;
  private final long startMillis = nowMillis();
  private final Seed ownAddress;
  private final Map<Seed, SeedPoll> polls = new HashMap<>();

  private boolean formed;
  private long firstJoinMillis;
  private long lastAskedMillis;
  private @Nullable Welcome lastAsked;
  private String logged = "";
  private long loggedMillis = startMillis + QUIET_MILLIS - NEWS_MILLIS;

  /** {@code bootstrap} makes this node the first voter, and runs only if it forms the cluster. */
  public Joiner(
      NodeSettings settings,
      NodeHandshaker handshaker,
      SeedCaller caller,
      Cluster cluster,
      Runnable bootstrap,
      long boundMillis) {
    this.settings = settings;
    this.handshaker = handshaker;
    this.caller = caller;
    this.cluster = cluster;
    this.bootstrap = bootstrap;
    this.boundMillis = boundMillis;
    this.ownAddress = new Seed(HostPort.parse(handshaker.self().address()), false);
  }

  public static long nowMillis() {
    return System.nanoTime() / 1_000_000;
  }

  /** Returns once the node is a member, or with the reason why it will not become one. */
  public Optional<String> join() throws InterruptedException {
    // Pekko calls a node that has never joined "removed".
    while (cluster.selfMember().status().equals(MemberStatus.removed())) {
      if (!formed) {
        JoinRule.Step step = nextStep();
        if (step instanceof JoinRule.GiveUp giveUp) {
          return Optional.of(giveUp.reason());
        }
        take(step);
      }
      Duration timeout = settings.joinTimeout;
      if (!formed && timeout != null && nowMillis() - startMillis > timeout.toMillis()) {
        return Optional.of(
            "could not join within --join-timeout (%.1f s); it was waiting for %s"
                .formatted(timeout.toMillis() / 1e3, handshaker.waitingFor()));
      }
      Thread.sleep(TICK_MILLIS);
    }
    handshaker.becomeMember();
    LOG.info(
        "{} cluster '{}' ({})",
        formed ? "Formed" : "Joined",
        handshaker.clusterName(),
        handshaker.clusterId());
    return Optional.empty();
  }

  private JoinRule.Step nextStep() {
    pollOf(ownAddress);
    Map<Seed, SeedAnswer> answers = new LinkedHashMap<>();
    for (Seed seed : settings.seeds) {
      // A node knows its own address, even one that cannot be reached from inside its container.
      answers.put(seed, seed.equals(ownAddress) ? new SeedAnswer.Self() : pollOf(seed).answer);
    }
    HostPort member = handshaker.caller();
    if (member != null) {
      Seed seed = new Seed(member, false);
      SeedPoll poll = pollOf(seed);
      answers.putIfAbsent(seed, poll.answer);
      if (poll.answer instanceof SeedAnswer.Outside || poll.failures >= 10) {
        // If it is still a member it will contact this node again, so forgetting it loses nothing.
        handshaker.forgetCaller(member);
        polls.remove(seed);
      }
    }
    return JoinRule.decide(answers);
  }

  private void take(JoinRule.Step step) {
    if (step instanceof JoinRule.Join join) {
      joinOneOf(join.members());
    } else if (lastAsked != null) {
      if (nowMillis() - lastAskedMillis > MEMBER_TIMEOUT_MILLIS) {
        // The cluster that it tried to join is gone, and no welcome is on its way any more.
        lastAsked = null;
        handshaker.giveUpJoining();
      }
    } else if (step instanceof JoinRule.Wait wait) {
      await(wait.reason());
    } else {
      formAfterListening();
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
    if (isNewHandshake(member)) {
      lastAsked = member;
      lastAskedMillis = nowMillis();
      handshaker.joinThrough(member);
      cluster.join(ActorSystems.address(HostPort.parse(member.node().clusterAddress())));
    }
    String reason = "member " + member.node().address() + " to let it in";
    if (turn == 0) {
      handshaker.waitFor(reason);
    } else {
      await(
          "%s (their cluster ports, %s and %s, must reach each other; check --host)"
              .formatted(
                  reason, member.node().clusterAddress(), handshaker.self().clusterAddress()));
    }
  }

  /** Each request to join needs a fresh handshake, so that the cluster's id is never stale. */
  @SuppressWarnings("ReferenceEquality")
  private boolean isNewHandshake(Welcome member) {
    return member != lastAsked;
  }

  private void formAfterListening() {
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
    formed = handshaker.tryBootstrap();
    if (formed) {
      bootstrap.run();
      cluster.join(cluster.selfAddress());
    }
  }

  private Optional<String> ownAddressFault() {
    SeedAnswer answer = pollOf(ownAddress).answer;
    if (answer instanceof SeedAnswer.Self) {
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
    private SeedAnswer answer = new SeedAnswer.Unknown("no answer yet");
    private @Nullable CompletableFuture<SeedAnswer> open;
    private int attempts;
    private int failures;
    private long firstAnswerMillis;
    private long nextMillis = nowMillis();

    SeedPoll(Seed seed) {
      this.seed = seed;
    }

    void advance() {
      if (open != null && open.isDone()) {
        answer = open.join();
        open = null;
        failures = answer instanceof SeedAnswer.Unknown ? failures + 1 : 0;
        firstAnswerMillis = attempts == 0 ? nowMillis() : firstAnswerMillis;
        long pause = FIRST_RETRY_MILLIS << Math.min(attempts++, 10);
        nextMillis = nowMillis() + Math.min(pause, LONGEST_RETRY_MILLIS);
      }
      if (open == null && !(answer instanceof SeedAnswer.Self) && nowMillis() >= nextMillis) {
        open = caller.ask(seed);
      }
    }
  }
}
