package io.psnode.actors.membership;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.psnode.actors.downing.MemberView;
import io.psnode.actors.downing.ResolverActor;
import io.psnode.actors.rpc.Envelope;
import io.psnode.actors.rpc.Inbox;
import io.psnode.actors.settings.ActorSystems;
import io.psnode.api.internal.HostPort;
import io.psnode.shards.state.ClusterState;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.pekko.actor.AbstractActor;
import org.apache.pekko.actor.ActorSelection;
import org.apache.pekko.actor.Address;
import org.apache.pekko.actor.ExtendedActorSystem;
import org.apache.pekko.actor.Props;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.actor.typed.javadsl.Receive;
import org.apache.pekko.cluster.Cluster;
import org.apache.pekko.pattern.Patterns;
import org.jspecify.annotations.Nullable;

/**
 * One incarnation of a node's membership: an actor system with Artery and Pekko Cluster, and
 * nothing else. Pekko never takes a removed system back, so the node replaces it with a new one,
 * while rows, sessions and the voter live on in the node's local system. Thread-safe.
 */
final class ClusterSystem {
  /** Short, since Artery drops what is sent before the other end is up. */
  private static final Duration LOOKUP_TIMEOUT = Duration.ofSeconds(2);

  private static final Duration LEAVE_TIMEOUT = Duration.ofSeconds(4);
  private static final Duration DOWN_TIMEOUT = Duration.ofSeconds(1);
  private static final Duration TERMINATION_TIMEOUT = Duration.ofSeconds(30);

  /** The actor that answers nodes that are no members, and the first question that it takes. */
  private static final String DIRECTORY = "row-address";

  /** The directory's second question. The asking node's lasting id follows. */
  private static final String OTHER_MEMBERS = "members-other-than ";

  private final ActorSystem<Void> system;
  private final ExtendedActorSystem classic;
  private final Cluster cluster;
  private final CompletableFuture<Void> removed = new CompletableFuture<>();
  private volatile MemberView view = MemberView.OUTSIDE;
  private volatile @Nullable Long pass;

  ClusterSystem(ActorSystem<Void> system) {
    this.system = system;
    this.classic = (ExtendedActorSystem) system.classicSystem();
    this.cluster = Cluster.get(system);
  }

  /** {@code changed} runs after each change of {@link #view} or {@link #hasEnded}. */
  void serve(NodeHandshaker handshaker, Membership.Host node, Runnable changed) {
    String rowAddress = handshaker.address().toString();
    classic.systemActorOf(
        Props.create(Directory.class, () -> new Directory(rowAddress, this::view)), DIRECTORY);
    system.systemActorOf(
        Behaviors.<Envelope>receiveMessage(
            envelope -> {
              Long own = pass;
              if (own != null && own == envelope.pass()) {
                node.receive(envelope);
              }
              return Behaviors.same();
            }),
        Inbox.ACTOR_NAME,
        org.apache.pekko.actor.typed.Props.empty());
    ResolverActor.Host host =
        new ResolverActor.Host() {
          @Override
          public ClusterState heldState() {
            return node.heldState();
          }

          @Override
          public boolean joinerWaits() {
            return handshaker.joinerWaits();
          }

          @Override
          public void membersChanged(MemberView newest) {
            view = newest;
            changed.run();
          }
        };
    classic.systemActorOf(ResolverActor.props(host), "psnode-resolver");
    system.getWhenTerminated().whenComplete((done, failure) -> removed.complete(null));
    cluster.registerOnMemberRemoved(() -> removed.complete(null));
    removed.thenRun(changed);
  }

  ActorSystem<?> system() {
    return system;
  }

  long incarnation() {
    return cluster.selfUniqueAddress().longUid();
  }

  MemberView view() {
    return view;
  }

  /** Whether it has been removed, or Artery has failed. Either is for good. */
  boolean hasEnded() {
    return removed.isDone();
  }

  void join(HostPort clusterAddress) {
    cluster.join(ActorSystems.address(clusterAddress));
  }

  void joinItself() {
    cluster.join(cluster.selfAddress());
  }

  /** From now on it takes the control messages of that cluster's nodes. */
  void joined(String clusterId) {
    pass = Inbox.passFor(cluster.selfAddress(), clusterId);
  }

  /** Where to send each member's control messages, by its lasting id. */
  Map<Long, Inbox> inboxes(MemberView members, String clusterId) {
    Map<Long, Inbox> inboxes = new HashMap<>();
    members
        .byNode()
        .forEach(
            (node, member) -> inboxes.put(node, Inbox.of(system, member.address(), clusterId)));
    return inboxes;
  }

  /** The row port of the node whose cluster port is {@code at}. */
  CompletableFuture<HostPort> rowAddressOf(HostPort at) {
    return ask(ActorSystems.address(at).toString(), DIRECTORY).thenApply(HostPort::parse);
  }

  /**
   * Tries the cluster port of a member, and then those of all others on its side. The result names
   * one that does not answer, and is empty if all do.
   */
  CompletableFuture<String> findSilentMember(HostPort clusterAddress, long selfId) {
    String first = ActorSystems.address(clusterAddress).toString();
    return ask(first, OTHER_MEMBERS + selfId)
        .thenCompose(
            others ->
                Arrays.stream(others.split(" ", -1))
                    .filter(other -> !other.isEmpty())
                    .map(
                        other -> ask(other, DIRECTORY).handle((row, no) -> no == null ? "" : other))
                    .reduce(
                        CompletableFuture.completedFuture(""),
                        (one, next) -> one.thenCombine(next, (a, b) -> a.isEmpty() ? b : a)))
        .exceptionally(silence -> first)
        .thenApply(address -> address.substring(address.indexOf('@') + 1));
  }

  private CompletableFuture<String> ask(String address, String question) {
    ActorSelection directory = classic.actorSelection(address + "/system/" + DIRECTORY);
    return Patterns.ask(directory, question, LOOKUP_TIMEOUT)
        .toCompletableFuture()
        .thenApply(String.class::cast);
  }

  /** Tells the others that this member goes, and waits a few seconds at most for them to hear. */
  void leave() {
    MemberView last = view;
    if (last.members().size() < 2 || !last.isMember()) {
      return;
    }
    // Leaving needs every member's consent, while downing oneself needs nobody's.
    if (last.members().stream().noneMatch(MemberView.Member::unreachable)) {
      cluster.leave(cluster.selfAddress());
      awaitRemoval(LEAVE_TIMEOUT);
    }
    cluster.down(cluster.selfAddress());
    awaitRemoval(DOWN_TIMEOUT);
  }

  private void awaitRemoval(Duration timeout) {
    removed.copy().completeOnTimeout(null, timeout.toMillis(), MILLISECONDS).join();
  }

  /** Stops at once, and waits until the cluster port is free. */
  void terminate() {
    system.terminate();
    system
        .getWhenTerminated()
        .toCompletableFuture()
        .handle((done, failure) -> true)
        .completeOnTimeout(false, TERMINATION_TIMEOUT.toMillis(), MILLISECONDS)
        .join();
  }

  /** Answers nodes that are not members yet. Classic, to have a sender. */
  private static final class Directory extends AbstractActor {
    private final String rowAddress;
    private final Supplier<MemberView> view;

    Directory(String rowAddress, Supplier<MemberView> view) {
      this.rowAddress = rowAddress;
      this.view = view;
    }

    @Override
    public Receive createReceive() {
      return receiveBuilder()
          .match(String.class, question -> getSender().tell(answer(question), getSelf()))
          .build();
    }

    private String answer(String question) {
      return question.equals(DIRECTORY)
          ? rowAddress
          : view.get().side().stream()
              .filter(member -> !question.equals(OTHER_MEMBERS + member.node()))
              .map(MemberView.Member::address)
              .map(Address::toString)
              .collect(Collectors.joining(" "));
    }
  }
}
