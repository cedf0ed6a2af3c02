package io.psnode.transport.netty;

import io.netty.channel.Channel;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.psnode.transport.netty.SocketTable.Ends;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a loopback port to the user who listens on it, and to root. Callers are looked up on a
 * thread of its own, and those that arrive together share one read of the table. Thread-safe.
 */
public final class UserCheck {
  public static final String REFUSAL =
      "this node has no token, so it serves only the user who started it. To let others in, start"
          + " it with a token (--token-file), or with --insecure";

  private static final long ROOT = 0;

  private final SocketTable table;
  private final long owner;

  /** Its thread ends when idle, so there is nothing to close. */
  private final Executor thread =
      new ThreadPoolExecutor(
          0,
          1,
          5,
          TimeUnit.SECONDS,
          new LinkedBlockingQueue<>(),
          new DefaultThreadFactory("psnode-user-check", true));

  private Map<Ends, CompletableFuture<Boolean>> waiting = new HashMap<>();

  private UserCheck(SocketTable table, long owner) {
    this.table = table;
    this.owner = owner;
  }

  /** Blocks. Null if the system cannot tell whose even this listening socket is. */
  public static @Nullable UserCheck of(Channel server) {
    return of(SocketTable.SYSTEM, (InetSocketAddress) server.localAddress());
  }

  static @Nullable UserCheck of(SocketTable table, InetSocketAddress listening) {
    Ends own = Ends.listeningOn(listening);
    try {
      Long owner = table.ownersOf(Set.of(own)).get(own);
      return owner == null ? null : new UserCheck(table, owner);
    } catch (IOException sandboxed) {
      return null;
    }
  }

  /**
   * Whether the other end of an accepted socket is the owner's or root's. Fails if the table cannot
   * be read just now. Ask once for each connection.
   */
  public CompletableFuture<Boolean> admits(Channel accepted) {
    return accepted.remoteAddress() instanceof InetSocketAddress caller
            && accepted.localAddress() instanceof InetSocketAddress called
        ? admits(new Ends(caller, called))
        : CompletableFuture.completedFuture(false);
  }

  synchronized CompletableFuture<Boolean> admits(Ends caller) {
    if (waiting.isEmpty()) {
      thread.execute(this::lookUp);
    }
    return waiting.computeIfAbsent(caller, unused -> new CompletableFuture<>());
  }

  private synchronized Map<Ends, CompletableFuture<Boolean>> takeWaiting() {
    Map<Ends, CompletableFuture<Boolean>> taken = waiting;
    waiting = new HashMap<>();
    return taken;
  }

  private void lookUp() {
    Map<Ends, CompletableFuture<Boolean>> callers = takeWaiting();
    try {
      Map<Ends, Long> users = table.ownersOf(callers.keySet());
      callers.forEach(
          (caller, verdict) -> {
            Long user = users.get(caller);
            verdict.complete(user != null && (user == owner || user == ROOT));
          });
    } catch (IOException | RuntimeException unreadable) {
      callers.values().forEach(verdict -> verdict.completeExceptionally(unreadable));
    }
  }
}
