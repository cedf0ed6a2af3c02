package io.psnode.actors.settings;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import com.typesafe.config.ConfigFactory;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.pekko.actor.Cancellable;
import org.junit.jupiter.api.Test;
import scala.concurrent.ExecutionContext;

class TicklessSchedulerTest {
  private static final ExecutionContext AT_ONCE = ExecutionContext.fromExecutor(Runnable::run);
  private static final Duration DAY = Duration.ofDays(1);

  private final TicklessScheduler scheduler =
      new TicklessScheduler(ConfigFactory.empty(), null, Thread::new);

  @Test
  void bothKindsOfTimerRepeat() throws InterruptedException {
    CountDownLatch byDelay = new CountDownLatch(3);
    CountDownLatch byRate = new CountDownLatch(3);
    Duration period = Duration.ofMillis(1);
    try (scheduler) {
      scheduler.scheduleWithFixedDelay(period, period, byDelay::countDown, AT_ONCE);
      scheduler.scheduleAtFixedRate(period, period, byRate::countDown, AT_ONCE);

      assertThat(byDelay.await(1, TimeUnit.MINUTES)).isTrue();
      assertThat(byRate.await(1, TimeUnit.MINUTES)).isTrue();
    }
  }

  @Test
  void closingFiresWhatIsNotCancelledOnceAndTakesNoMore() {
    List<String> fired = new CopyOnWriteArrayList<>();
    Cancellable cancelled = scheduler.scheduleOnce(DAY, () -> fired.add("cancelled"), AT_ONCE);
    Cancellable once = scheduler.scheduleOnce(DAY, () -> fired.add("once"), AT_ONCE);
    scheduler.scheduleWithFixedDelay(DAY, DAY, () -> fired.add("repeating"), AT_ONCE);
    assertThat(cancelled.cancel()).isTrue();

    scheduler.close();

    assertThat(fired).containsExactlyInAnyOrder("once", "repeating");
    assertThat(cancelled.isCancelled()).isTrue();
    assertThat(once.cancel()).isFalse();
    assertThatIllegalStateException()
        .isThrownBy(() -> scheduler.scheduleOnce(DAY, () -> {}, AT_ONCE));
  }
}
