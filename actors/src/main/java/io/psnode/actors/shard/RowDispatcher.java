package io.psnode.actors.shard;

import io.psnode.transport.netty.RowNetwork;
import java.util.List;
import java.util.concurrent.AbstractExecutorService;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.DispatcherSelector;
import org.apache.pekko.actor.typed.Props;
import org.apache.pekko.dispatch.Dispatcher;
import org.apache.pekko.dispatch.Dispatchers;
import org.apache.pekko.dispatch.MessageDispatcher;
import org.apache.pekko.dispatch.MessageDispatcherConfigurator;
import scala.concurrent.duration.Duration;

/**
 * Runs sessions and shards on the threads that read the sockets. A request then goes from socket to
 * session to shards and back on one thread; waking another would cost more than a small pull.
 * Mailboxes still let only one thread at a time into an actor.
 */
public final class RowDispatcher extends MessageDispatcherConfigurator {
  private static final String ID = "psnode-row-dispatcher";

  private final MessageDispatcher dispatcher;

  private RowDispatcher(Dispatchers dispatchers, Executor executor) {
    super(dispatchers.config(ID), dispatchers.prerequisites());
    dispatcher =
        new Dispatcher(
            this,
            ID,
            config().getInt("throughput"),
            Duration.Zero(),
            (id, threads) -> () -> new Borrowed(executor),
            Duration.create(1, TimeUnit.SECONDS));
  }

  /** Returns the props of an actor that runs on {@code network}'s threads. */
  public static Props install(ActorSystem<?> system, RowNetwork network) {
    Dispatchers dispatchers = system.classicSystem().dispatchers();
    Executor executor =
        task -> {
          try {
            network.execute(task);
          } catch (RejectedExecutionException networkClosed) {
            // The network has closed, but actors still need a thread to stop on.
            system.executionContext().execute(task);
          }
        };
    dispatchers.registerConfigurator(ID, new RowDispatcher(dispatchers, executor));
    return DispatcherSelector.fromConfig(ID);
  }

  @Override
  public MessageDispatcher dispatcher() {
    return dispatcher;
  }

  /** Wraps the network's threads, and ignores Pekko's requests to shut them down. */
  private static final class Borrowed extends AbstractExecutorService {
    private final Executor executor;

    Borrowed(Executor executor) {
      this.executor = executor;
    }

    @Override
    public void execute(Runnable task) {
      executor.execute(task);
    }

    @Override
    public void shutdown() {}

    @Override
    public List<Runnable> shutdownNow() {
      return List.of();
    }

    @Override
    public boolean isShutdown() {
      return false;
    }

    @Override
    public boolean isTerminated() {
      return false;
    }

    @Override
    public boolean awaitTermination(long timeout, TimeUnit unit) {
      return true;
    }
  }
}
