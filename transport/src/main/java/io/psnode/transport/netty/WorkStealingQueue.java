package io.psnode.transport.netty;

import io.netty.util.concurrent.EventExecutor;
import java.util.ArrayDeque;
import java.util.concurrent.RejectedExecutionException;

/**
 * A work-stealing queue of one network thread, its owner, that other threads may take tasks from.
 * Whichever thread is free takes the next, so a helper that is busy, asleep or without a core holds
 * nothing up. Helpers take the oldest, and the owner the newest, whose bytes are still in its
 * cache. Netty runs tasks for up to a second before it reads again, so the owner gets to the oldest
 * too. Only the owner calls its methods.
 */
final class WorkStealingQueue {
  private static final int TASKS_A_TURN = 4;

  private final EventExecutor owner;
  private final ArrayDeque<Runnable> tasks = new ArrayDeque<>();
  private final Runnable ownTurn = this::takeOwnTurn;
  private boolean turnQueued;

  WorkStealingQueue(EventExecutor owner) {
    this.owner = owner;
  }

  /** Throws {@link RejectedExecutionException}, and keeps nothing, if the owner has stopped. */
  void add(Runnable task) {
    queueTurn();
    synchronized (tasks) {
      tasks.add(task);
    }
  }

  /** Asks for no more than the tasks that wait now, as a helper has sockets of its own to read. */
  void askForHelp(EventExecutor helper) {
    int waiting = size();
    if (waiting < 2) {
      return; // The owner is about to do it.
    }
    try {
      helper.execute(() -> run(waiting));
    } catch (RejectedExecutionException stopped) {
      // The owner does the work.
    }
  }

  private int size() {
    synchronized (tasks) {
      return tasks.size();
    }
  }

  private void queueTurn() {
    if (!turnQueued) {
      owner.execute(ownTurn);
      turnQueued = true;
    }
  }

  /** A turn is short, so that the replies which helpers finish are written in between. */
  private void takeOwnTurn() {
    turnQueued = false;
    try {
      run(TASKS_A_TURN);
    } finally {
      if (size() > 0) {
        queueTurnOrFinish();
      }
    }
  }

  private void queueTurnOrFinish() {
    try {
      queueTurn();
    } catch (RejectedExecutionException stopped) {
      run(Integer.MAX_VALUE);
    }
  }

  private void run(int limit) {
    PollingStrategy.largeRequestPassed();
    for (int done = 0; done < limit; done++) {
      Runnable task;
      synchronized (tasks) {
        if (tasks.isEmpty()) {
          return;
        }
        task = owner.inEventLoop() ? tasks.removeLast() : tasks.removeFirst();
      }
      task.run();
    }
  }
}
