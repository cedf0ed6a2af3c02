package io.psnode.actors.membership;

import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.actors.settings.StartException;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.state.ClusterState;
import io.psnode.transport.Frame;
import io.psnode.transport.Handshake;
import io.psnode.transport.Json;
import io.psnode.transport.netty.AcceptedSocket;
import io.psnode.transport.netty.Connection;
import io.psnode.transport.netty.FrameBuffer;
import io.psnode.transport.netty.FrameSink;
import io.psnode.transport.netty.RowListener;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Asks a starting node's contacts whether its data folder is the wrong one, before anything is
 * written to it. Nothing later refuses a folder as another cluster's, so a refused one is
 * untouched. A node that starts where it was, with the seeds that it had, asks nobody and does not
 * wait.
 */
final class FolderCheck {
  private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(25);

  private final NodeSettings settings;
  private final NodeHandshaker handshaker;
  private final SeedCaller caller;
  private final Set<Seed> contacts = new LinkedHashSet<>();
  private final Set<Seed> familiar = new LinkedHashSet<>();
  private final Set<Seed> formerAddress = new LinkedHashSet<>();

  /** {@code firstSeeds} are those with which the node first came to its cluster. */
  FolderCheck(
      NodeSettings settings,
      NodeHandshaker handshaker,
      SeedCaller caller,
      ClusterState held,
      List<String> firstSeeds) {
    this.settings = settings;
    this.handshaker = handshaker;
    this.caller = caller;
    held.nodes()
        .forEach(
            node ->
                (node.id() == handshaker.id() ? formerAddress : familiar)
                    .add(Joiner.addressOf(node)));
    settings.seeds.stream()
        .filter(seed -> firstSeeds.contains(seed.toString()))
        .forEach(familiar::add);
    familiar.removeAll(formerAddress);
    List.of(settings.seeds, familiar, formerAddress).forEach(contacts::addAll);
    contacts.remove(new Seed(handshaker.address(), false));
  }

  /**
   * Blocks for at most the time that a handshake may take.
   *
   * @throws StartException if the folder is the wrong one
   */
  void run(RowListener listener) {
    if (familiar.containsAll(contacts)) {
      return;
    }
    // Nodes that start together would otherwise each wait for the others' checks to end.
    listener.start(this::answerHandshake);
    Optional<JoinRule.Step> step = ask();
    listener.pause();
    if (step.orElse(null) instanceof JoinRule.GiveUp giveUp) {
      throw new StartException(giveUp.message(settings));
    }
  }

  private Optional<JoinRule.Step> ask() {
    long deadline = Membership.nowMillis() + SeedCaller.TIMEOUT.toMillis();
    Map<Seed, CompletableFuture<SeedAnswer>> calls = new LinkedHashMap<>();
    contacts.forEach(seed -> calls.put(seed, caller.ask(seed)));
    while (true) {
      Map<Seed, SeedAnswer> answers = new LinkedHashMap<>();
      for (Seed seed : contacts) {
        // A lookup through a cluster port gives up within seconds, also on a seed that is only
        // slow.
        CompletableFuture<SeedAnswer> call = calls.computeIfAbsent(seed, caller::ask);
        SeedAnswer answer = call.getNow(SeedAnswer.PENDING);
        if (seed.byClusterPort() && answer instanceof SeedAnswer.Unknown) {
          answer = SeedAnswer.PENDING;
          if (call.isDone()) {
            calls.remove(seed);
          }
        }
        // Another cluster may have taken the node's former address, which is no fault of the
        // folder.
        boolean heeded = settings.seeds.contains(seed) || !(answer instanceof SeedAnswer.Foreign);
        answers.put(seed, heeded ? answer : new SeedAnswer.Outside());
      }
      boolean late = Membership.nowMillis() > deadline;
      if (late || JoinRule.folderIsDecided(answers, familiar, formerAddress)) {
        return JoinRule.refuseFolder(answers, familiar);
      }
      LockSupport.parkNanos(POLL_NANOS);
    }
  }

  /** Tells a peer where this node stands, and hangs up. Any other caller dials again later. */
  private void answerHandshake(AcceptedSocket socket) {
    CompletableFuture<Connection> opened = new CompletableFuture<>();
    opened.complete(
        socket.open(
            new FrameSink() {
              @Override
              public void frame(FrameBuffer frame) {
                opened.thenAccept(connection -> greet(connection, frame));
              }

              @Override
              public void malformed(String reason) {
                opened.thenAccept(Connection::close);
              }

              @Override
              public void closed() {}
            }));
  }

  private void greet(Connection connection, FrameBuffer frame) {
    try {
      connection.requireOwnUser();
      Handshake.Hello hello = Json.read(Handshake.Hello.class, Frame.json(frame.bytes()));
      if (hello.role().equals(Handshake.PEER)) {
        byte[] welcome = Json.write(handshaker.admit(hello, connection.certified()));
        connection.sendAndClose(Frame.of(Frame.RESULT, Frame.id(frame.bytes()), welcome));
      } else {
        connection.close();
      }
    } catch (Refusal toBeRepeatedOnceStarted) {
      connection.close();
    } finally {
      frame.release();
    }
  }
}
