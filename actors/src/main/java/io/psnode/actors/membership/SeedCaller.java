package io.psnode.actors.membership;

import io.psnode.actors.settings.ActorSystems;
import io.psnode.actors.settings.Failures;
import io.psnode.actors.settings.Seed;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.Handshake.Hello;
import io.psnode.transport.Handshake.Welcome;
import io.psnode.transport.netty.Link;
import io.psnode.transport.netty.RowNetwork;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Pattern;
import org.apache.pekko.actor.AbstractActor;
import org.apache.pekko.actor.ExtendedActorSystem;
import org.apache.pekko.actor.Props;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.pattern.Patterns;

/** Makes one handshake with a seed, whether that is known by its row port or its cluster port. */
public final class SeedCaller {
  /** As long as a listener waits for a handshake, so that a slow seed is still heard. */
  private static final Duration TIMEOUT = Duration.ofSeconds(10);

  /** Short, since Artery drops what is sent before the other end is up. */
  private static final Duration LOOKUP_TIMEOUT = Duration.ofSeconds(3);

  /** All that a TLS port does about a caller that speaks no TLS is to hang up. */
  private static final Pattern HUNG_UP = Pattern.compile("closed the connection|reset|SSL/TLS");

  private static final String DIRECTORY = "row-address";

  private final ExtendedActorSystem system;
  private final RowNetwork network;
  private final NodeHandshaker handshaker;

  public SeedCaller(ActorSystem<?> system, RowNetwork network, NodeHandshaker handshaker) {
    this.system = (ExtendedActorSystem) system.classicSystem();
    this.network = network;
    this.handshaker = handshaker;
    String address = handshaker.self().address();
    this.system.systemActorOf(
        Props.create(Directory.class, () -> new Directory(address)), DIRECTORY);
  }

  /** Asks, as an outsider, whether the seed is in a cluster. The future never fails. */
  CompletableFuture<SeedAnswer> ask(Seed seed) {
    return dial(seed, handshaker.outsiderHello())
        .thenCompose(link -> judge(seed, welcomeOf(link)))
        .exceptionally(SeedCaller::failed);
  }

  /** Connects as a member. If the seed is in no cluster, this tells it where to join. */
  CompletableFuture<Link> invite(Seed seed) {
    return dial(seed, handshaker.peerHello());
  }

  private CompletableFuture<SeedAnswer> judge(Seed seed, Welcome welcome) {
    if (welcome.node().id() == handshaker.self().id()) {
      return CompletableFuture.completedFuture(new SeedAnswer.Self());
    }
    if (welcome.clusterId() == null) {
      return CompletableFuture.completedFuture(new SeedAnswer.Outside());
    }
    HostPort advertised = HostPort.parse(welcome.node().address());
    if (advertised.equals(seed.address())) {
      return CompletableFuture.completedFuture(new SeedAnswer.Member(welcome));
    }
    // Replication uses the address that a member advertises, not the seed's, so check that one too.
    return network
        .dial(advertised, handshaker.outsiderHello(), TIMEOUT)
        .handle(
            (link, failure) -> {
              if (failure == null && welcomeOf(link).node().id() == welcome.node().id()) {
                return new SeedAnswer.Member(welcome);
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
        hungUp ? reason + "; do both ends use TLS, with one --tls-ca?" : reason);
  }

  private CompletableFuture<Link> dial(Seed seed, Hello hello) {
    return rowAddress(seed).thenCompose(address -> network.dial(address, hello, TIMEOUT));
  }

  private CompletableFuture<HostPort> rowAddress(Seed seed) {
    if (!seed.byClusterPort()) {
      return CompletableFuture.completedFuture(seed.address());
    }
    String path = ActorSystems.address(seed.address()) + "/system/" + DIRECTORY;
    return Patterns.ask(system.actorSelection(path), DIRECTORY, LOOKUP_TIMEOUT)
        .toCompletableFuture()
        .handle(
            (address, failure) -> {
              if (failure != null) {
                throw ErrorCode.RETRY.refusal(
                    "no answer; it must be up, and spelled exactly as its own --host");
              }
              return HostPort.parse((String) address);
            });
  }

  /**
   * Tells the row port to a node that knows only the cluster port. It is a classic actor, since it
   * replies to the sender.
   */
  private static final class Directory extends AbstractActor {
    private final String address;

    Directory(String address) {
      this.address = address;
    }

    @Override
    public Receive createReceive() {
      return receiveBuilder()
          .matchEquals(DIRECTORY, unused -> getSender().tell(address, getSelf()))
          .build();
    }
  }
}
