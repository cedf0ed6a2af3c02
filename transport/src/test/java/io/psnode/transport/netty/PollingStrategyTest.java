package io.psnode.transport.netty;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.channel.SelectStrategy;
import io.netty.util.concurrent.FastThreadLocal;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class PollingStrategyTest {
  private final PollingStrategy strategy = new PollingStrategy();

  @BeforeEach
  @AfterEach
  void forgetThisThreadsRequests() {
    FastThreadLocal.removeAll();
  }

  @Test
  void anIdleThreadSleeps() throws Exception {
    assertThat(strategy.calculateStrategy(() -> 3, false)).isEqualTo(SelectStrategy.SELECT);
  }

  @Test
  void aThreadWithTasksOnlyLooksAtItsSockets() throws Exception {
    assertThat(strategy.calculateStrategy(() -> 3, true)).isEqualTo(3);
  }

  @Test
  @Timeout(60)
  void afterALargeRequestItPollsAndInTheEndSleeps() throws Exception {
    PollingStrategy.largeRequestPassed();
    int polls = 0;
    while (strategy.calculateStrategy(() -> 0, false) != SelectStrategy.SELECT) {
      assertThat(Thread.currentThread().isInterrupted()).isFalse();
      polls++;
    }
    assertThat(polls).isPositive();
  }
}
