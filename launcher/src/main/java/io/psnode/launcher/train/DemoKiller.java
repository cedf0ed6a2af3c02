package io.psnode.launcher.train;

import static java.util.stream.Collectors.joining;

import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.local.ServerProcess;
import io.psnode.trainer.run.Progress;
import io.psnode.trainer.run.TrainingListener;
import io.psnode.transport.Status;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/**
 * Kills all servers once a third of the steps are done, and starts them again. At two thirds it
 * kills one for good. It notes the longest pause in training after each.
 */
final class DemoKiller implements TrainingListener {
  /** Three JVMs that start at once on a busy laptop can outlast the usual timeout of a call. */
  static final Duration PATIENCE = Duration.ofMinutes(3);

  private static final Duration POLL = Duration.ofMillis(100);

  private final DemoCluster cluster;
  private final Supplier<Status> status;
  private final Progress progress;

  /** By how many kills came before: none, that of all, and that of one. */
  private final long[] pauseNanos = new long[3];

  private int kills;
  private long lastStep;
  private long lastStepNanos = System.nanoTime();
  private String victim = "";

  DemoKiller(DemoCluster cluster, Supplier<Status> status, Progress progress) {
    this.cluster = cluster;
    this.status = status;
    this.progress = progress;
  }

  @Override
  public void note(String text) {
    progress.note(text);
  }

  @Override
  public synchronized void stepped(long step, long steps, int stepRows, double meanLoss) {
    progress.stepped(step, steps, stepRows, meanLoss);
    if (step <= lastStep) {
      return; // Each worker reports each step.
    }
    lastStep = step;
    long now = System.nanoTime();
    pauseNanos[kills] = Math.max(pauseNanos[kills], now - lastStepNanos);
    lastStepNanos = now;
    if (kills == 0 && 3 * step >= steps) {
      kills++;
      killAll();
    } else if (kills == 1 && 3 * step >= 2 * steps) {
      kills++;
      killOne();
    }
  }

  private void killAll() {
    cluster.killAll();
    String pids = cluster.servers().stream().map(each -> "" + each.pid()).collect(joining(" "));
    note("kill -9 " + pids + ": all three servers are gone. Starting them again.");
    cluster.startAgain();
  }

  /** It spares the coordinator, whose loss would only make the demo longer. */
  private void killOne() {
    String coordinator = awaitAllCopies().coordinator();
    ServerProcess server =
        cluster.servers().stream()
            .filter(each -> !each.address().equals(coordinator))
            .findFirst()
            .orElseThrow();
    lastStepNanos = System.nanoTime();
    server.kill();
    victim = server.address();
    note("kill -9 " + server.pid() + ": the server at " + victim + " is gone, and stays so.");
  }

  /** Training goes on after a restart before the last server is back and has caught up. */
  private Status awaitAllCopies() {
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (System.nanoTime() - deadline < 0) {
      Status now = status.get();
      if (now.ready() && now.toleratesFailures() > 0 && now.moving() == 0) {
        return now;
      }
      LockSupport.parkNanos(POLL.toNanos());
    }
    throw CommandFailure.failed("the restarted servers did not catch up with each other");
  }

  synchronized String victim() {
    return victim;
  }

  synchronized double restartPauseSeconds() {
    return seconds(pauseNanos[1]);
  }

  synchronized double failoverPauseSeconds() {
    return seconds(pauseNanos[2]);
  }

  private static double seconds(long nanos) {
    return Duration.ofNanos(nanos).toMillis() / 1e3;
  }
}
