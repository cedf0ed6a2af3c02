package io.psnode.actors.checkpoint;

import java.time.Duration;
import org.apache.pekko.actor.DeadLetterSuppression;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Delivers events to a node's {@link CheckpointNode}, one at a time. */
final class CheckpointActor {
  private static final Logger LOG = LoggerFactory.getLogger(CheckpointActor.class);
  private static final Duration TICK = Duration.ofMillis(100);

  record Delivery(Runnable event) implements DeadLetterSuppression {}

  private CheckpointActor() {}

  static Behavior<Delivery> create(Runnable tick) {
    return Behaviors.withTimers(
        timers -> {
          timers.startTimerWithFixedDelay(new Delivery(tick), TICK);
          return Behaviors.receiveMessage(CheckpointActor::deliver);
        });
  }

  private static Behavior<Delivery> deliver(Delivery delivery) {
    try {
      delivery.event().run();
    } catch (RuntimeException bug) {
      LOG.error("Checkpoints failed", bug);
    }
    return Behaviors.same();
  }
}
