package io.psnode.actors.settings;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.typesafe.config.Config;
import java.io.Closeable;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.function.Function;
import org.apache.pekko.actor.AbstractScheduler;
import org.apache.pekko.actor.Cancellable;
import org.apache.pekko.actor.SchedulerException;
import org.apache.pekko.event.LoggingAdapter;
import org.jspecify.annotations.Nullable;
import scala.concurrent.ExecutionContext;
import scala.concurrent.duration.FiniteDuration;

/**
 * Pekko's timers on the JDK's scheduled executor, which sleeps until one is due. Pekko's own
 * scheduler wakes a hundred times a second to look, which would be the largest cost of an idle
 * node, and a coarser tick would stretch every period by that tick. Thread-safe.
 */
public final class TicklessScheduler extends AbstractScheduler implements Closeable {
  private final ScheduledThreadPoolExecutor clock;
  private final Set<Timer> pending = ConcurrentHashMap.newKeySet();

  /** Pekko looks for a constructor with exactly these parameters. */
  public TicklessScheduler(Config unusedConfig, LoggingAdapter unusedLog, ThreadFactory threads) {
    clock = new ScheduledThreadPoolExecutor(1, threads);
    clock.setRemoveOnCancelPolicy(true);
  }

  @Override
  public Cancellable scheduleOnce(FiniteDuration delay, Runnable task, ExecutionContext executor) {
    return start(
        new Timer(task, executor),
        timer -> clock.schedule(timer::fireLast, delay.toNanos(), NANOSECONDS));
  }

  @Override
  @SuppressWarnings("deprecation") // Pekko's scheduleAtFixedRate calls it.
  public Cancellable schedule(
      FiniteDuration delay, FiniteDuration period, Runnable task, ExecutionContext executor) {
    return start(
        new Timer(task, executor),
        timer ->
            clock.scheduleAtFixedRate(timer::fire, delay.toNanos(), period.toNanos(), NANOSECONDS));
  }

  private synchronized Timer start(Timer timer, Function<Timer, Future<?>> schedule) {
    if (clock.isShutdown()) {
      // Pekko ends a repeating timer quietly on exactly this exception and cause.
      throw new IllegalStateException(new SchedulerException("the actor system has ended"));
    }
    pending.add(timer);
    timer.due = schedule.apply(timer);
    return timer;
  }

  @Override
  public double maxFrequency() {
    return 1_000;
  }

  /** Fires the timers that are left, as Pekko requires: they stop its dispatchers' threads. */
  @Override
  public void close() {
    synchronized (this) {
      clock.shutdownNow();
    }
    pending.forEach(Timer::fireLast);
  }

  private final class Timer implements Cancellable {
    private final Runnable task;
    private final ExecutionContext executor;
    private volatile @Nullable Future<?> due;
    private volatile boolean cancelled;

    Timer(Runnable task, ExecutionContext executor) {
      this.task = task;
      this.executor = executor;
    }

    void fire() {
      try {
        executor.execute(task);
      } catch (RejectedExecutionException dispatcherStopped) {
        // Nobody is left to be told.
      }
    }

    void fireLast() {
      if (pending.remove(this)) {
        fire();
      }
    }

    @Override
    public boolean cancel() {
      Future<?> scheduled = due;
      if (scheduled == null || !pending.remove(this)) {
        return false;
      }
      cancelled = true;
      scheduled.cancel(false);
      return true;
    }

    @Override
    public boolean isCancelled() {
      return cancelled;
    }
  }
}
