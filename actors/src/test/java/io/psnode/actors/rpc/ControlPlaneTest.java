package io.psnode.actors.rpc;

import static org.awaitility.Awaitility.await;

import com.typesafe.config.ConfigFactory;
import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.ControlMessage;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.Props;
import org.apache.pekko.actor.typed.eventstream.EventStream;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class ControlPlaneTest {
  private final ActorSystem<Void> sender = start();
  private final ActorSystem<Void> restarted = start();
  private final ControlPlane control = new ControlPlane(1);

  /** A node that restarts on its address gets its predecessor's messages while it starts. */
  @Test
  void mailThatComesBeforeTheAgentDoesNotDivertLaterMail() {
    control.setInboxes(Map.of(2L, Inbox.of(sender, restarted.address(), "cluster")));
    sendUntil(count(restarted, "SuppressedDeadLetter"), 3);

    AtomicInteger delivered = new AtomicInteger();
    spawn(restarted, Inbox.ACTOR_NAME, delivery -> delivered.incrementAndGet());
    sendUntil(count(sender, "ReceivedActorRefCompressionTable"), 2);
    sendUntil(delivered, delivered.get() + 10);
  }

  @AfterEach
  void stop() {
    sender.terminate();
    restarted.terminate();
  }

  private void sendUntil(AtomicInteger counter, int goal) {
    await()
        .atMost(Duration.ofMinutes(1))
        .pollInterval(Duration.ofMillis(20))
        .until(
            () -> {
              control.send(2, new ControlMessage.Prepare(Ballot.NONE));
              return counter.get() >= goal;
            });
  }

  /** By name, as Java cannot spell the class of Artery's event. */
  private static AtomicInteger count(ActorSystem<?> system, String events) {
    AtomicInteger count = new AtomicInteger();
    ActorRef<Object> counter =
        spawn(
            system,
            "counter",
            event -> count.addAndGet(event.getClass().getName().endsWith(events) ? 1 : 0));
    system.eventStream().tell(new EventStream.Subscribe<>(Object.class, counter));
    return count;
  }

  private static <T> ActorRef<T> spawn(ActorSystem<?> system, String name, Consumer<T> onMessage) {
    return system.systemActorOf(
        Behaviors.receiveMessage(
            message -> {
              onMessage.accept(message);
              return Behaviors.same();
            }),
        name,
        Props.empty());
  }

  /** With Artery's compression on, as a configuration file may have it. */
  private static ActorSystem<Void> start() {
    String settings =
        """
        pekko.loglevel = ERROR
        pekko.actor.provider = remote
        pekko.remote.artery {
          canonical { hostname = 127.0.0.1, port = 0 }
          bind.bind-timeout = 60s
          advanced.compression.actor-refs.advertisement-interval = 200ms
        }
        """;
    return ActorSystem.create(
        Behaviors.empty(),
        "ps-node",
        ConfigFactory.parseString(settings)
            .withFallback(ConfigFactory.parseResources("psnode-runtime.conf")));
  }
}
