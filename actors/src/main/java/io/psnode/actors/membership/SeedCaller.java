package io.psnode.actors.membership;

import io.psnode.actors.settings.Failures;
import io.psnode.actors.settings.Seed;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.Handshake;
import io.psnode.transport.Handshake.Welcome;
import io.psnode.transport.netty.Link;
import io.psnode.transport.netty.RowNetwork;
import java.net.ConnectException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Pattern;

/** Makes one handshake with a seed, whether that is known by its row port or its cluster port. */
final class SeedCaller {
  /** As long as a listener waits for a handshake, so that a slow seed is still heard. */
  static final Duration TIMEOUT = Duration.ofSeconds(10);

  /** All that a TLS port does about a caller that speaks no TLS is to hang up. */
  private static final Pattern HUNG_UP = Pattern.compile("closed the connection|reset|SSL/TLS");

  private final ClusterSystem system;
  private final RowNetwork network;
  private final NodeHandshaker handshaker;

  SeedCaller(ClusterSystem system, RowNetwork network, NodeHandshaker handshaker) {
    this.system = system;
    this.network = network;
    this.handshaker = handshaker;
  }

  /** Asks, as a node that is no member, whether the seed is one. The future never fails. */
  CompletableFuture<SeedAnswer> ask(Seed seed) {
    return invite(seed)
        .thenCompose(link -> interpret(seed, welcomeOf(link)))
        .exceptionally(SeedCaller::failed);
  }

  /** Calls on a seed, which tells it where this node's cluster is, if it has one. */
  CompletableFuture<Link> invite(Seed seed) {
    return rowAddress(seed).thenCompose(this::dial);
  }

  private CompletableFuture<SeedAnswer> interpret(Seed seed, Welcome welcome) {
    Handshake.Standing standing = welcome.node().standing();
    String theirs = welcome.clusterId();
    String ours = handshaker.clusterId();
    SeedAnswer answer;
    if (standing == null) {
      answer =
          theirs == null
              ? new SeedAnswer.Unknown(NodeHandshaker.FIRST_RELEASE)
              : new SeedAnswer.Refused(NodeHandshaker.FIRST_RELEASE);
    } else if (welcome.node().id() == handshaker.id()) {
      answer = standing.run() == handshaker.run() ? new SeedAnswer.Self() : new SeedAnswer.Twin();
    } else if ((ours == null || ours.equals(theirs)) && handshaker.restartsFor(welcome)) {
      answer = new SeedAnswer.Unknown("this node starts again, with the settings that it offers");
    } else if (theirs == null) {
      answer = new SeedAnswer.Outside();
    } else if (ours != null && !ours.equals(theirs)) {
      answer = new SeedAnswer.Foreign(theirs);
    } else if (standing.side() == null) {
      answer = new SeedAnswer.Returning(welcome.node().id());
    } else {
      return checkAdvertised(seed, new SeedAnswer.Member(welcome, standing.side()));
    }
    return CompletableFuture.completedFuture(answer);
  }

  private CompletableFuture<SeedAnswer> checkAdvertised(Seed seed, SeedAnswer.Member member) {
    Welcome welcome = member.welcome();
    HostPort advertised = HostPort.parse(welcome.node().address());
    if (advertised.equals(seed.address())) {
      return CompletableFuture.completedFuture(member);
    }
    // Copies travel to the address that a member advertises, not to the one that we were given.
    return dial(advertised)
        .handle(
            (link, failure) -> {
              if (failure == null && welcomeOf(link).node().id() == welcome.node().id()) {
                return member;
              }
              String why = failure == null ? "another node answers" : Failures.describe(failure);
              return new SeedAnswer.Unknown("it advertises " + advertised + ", and there: " + why);
            });
  }

  private static Welcome welcomeOf(Link link) {
    link.close();
    return link.welcome();
  }

  private static SeedAnswer failed(Throwable failure) {
    String reason = Failures.describe(failure);
    if (Refusal.of(failure).code() == ErrorCode.DENIED) {
      return new SeedAnswer.Refused(reason);
    }
    boolean hungUp = HUNG_UP.matcher(reason).find();
    return new SeedAnswer.Unknown(
        hungUp ? reason + "; do both ends use TLS, with one --tls-ca?" : reason,
        isRefusedConnection(failure));
  }

  private CompletableFuture<Link> dial(HostPort address) {
    return network.dial(address, handshaker.peerHello(), TIMEOUT);
  }

  private CompletableFuture<HostPort> rowAddress(Seed seed) {
    if (!seed.byClusterPort()) {
      return CompletableFuture.completedFuture(seed.address());
    }
    return system
        .rowAddressOf(seed.address())
        .handle(
            (address, failure) -> {
              if (failure != null) {
                throw ErrorCode.RETRY.refusal(
                    "no answer; it must be up, and spelled exactly as its own --host");
              }
              return address;
            });
  }

  private static boolean isRefusedConnection(Throwable failure) {
    // Netty's timeout for connecting is a subclass, and says nothing of the seed.
    Throwable cause = failure.getCause();
    return cause == null
        ? failure.getClass().equals(ConnectException.class)
        : isRefusedConnection(cause);
  }
}
