package io.psnode.client.internal.call;

import io.psnode.api.PsException;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Refusal;
import io.psnode.client.internal.connection.NodeConnection;
import io.psnode.client.internal.connection.NodeRegistry;
import io.psnode.client.internal.connection.RemoteNode;
import io.psnode.transport.MalformedFrameException;
import java.io.IOException;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The state machine that takes one client's calls to their end, through resends, failovers and
 * deadlines. It has no thread, clock or socket: {@link EventLoop} drives it in a real client, and
 * the simulator in simulated time.
 *
 * <p>Its events are {@link #start}, {@link #ready}, {@link #tick} and the end of a dial. They come
 * one at a time, and {@link #settle} follows each batch of them.
 */
public abstract class CallScheduler implements NodeRegistry.Host {
  public final NodeRegistry nodes;
  protected final Set<Call<?>> open = new LinkedHashSet<>();

  protected CallScheduler(List<HostPort> seeds, @Nullable String clusterId) {
    nodes = new NodeRegistry(seeds, clusterId, this);
  }

  /** Runs once for each call, when it has succeeded or failed. */
  protected abstract void ended(Call<?> call);

  final void end(Call<?> call) {
    open.remove(call);
    call.release();
    ended(call);
  }

  protected final void start(Call<?> call, long nowNanos) {
    if (!call.isDone()) {
      open.add(call);
      call.advance(nowNanos);
    }
  }

  /** A connection has bytes to read, or room to write again. */
  protected final void ready(
      NodeConnection connection, boolean readable, boolean writable, long nowNanos) {
    try {
      if (readable) {
        connection.receive(nowNanos);
      }
      if (writable && !connection.isClosed()) {
        connection.writable(nowNanos);
      }
    } catch (IOException | MalformedFrameException | Refusal | PsException e) {
      nodes.broken(connection, e, nowNanos);
    }
  }

  /** Call it every few milliseconds while calls are open. */
  protected final void tick(long nowNanos) {
    boolean slow = false;
    for (Call<?> call : List.copyOf(open)) {
      slow |= nowNanos - call.deadline.startNanos() > NodeRegistry.SLOW_NANOS;
      if (call.deadline.remainingNanos(nowNanos) <= 0) {
        call.fail(
            new PsException.Timeout(call.deadline.expired(call.awaited(nowNanos)), call.outcome()));
      }
    }
    nodes.watch(nowNanos, slow);
    advanceAll(nowNanos);
  }

  private void advanceAll(long nowNanos) {
    String denial = nodes.denial();
    for (Call<?> call : List.copyOf(open)) {
      if (denial != null && nodes.deniedSince(call.deadline.startNanos())) {
        call.fail(new PsException.Denied(denial, call.outcome()));
      } else if (!call.isDone()) {
        call.advance(nowNanos);
      }
    }
  }

  /** Lets calls react to what has changed, and writes what they have queued. */
  protected final void settle(long nowNanos) {
    if (nodes.takeChanged()) {
      advanceAll(nowNanos);
    }
    nodes.listenIfWanted(nowNanos);
    List<RemoteNode> all = nodes.all();
    for (int i = 0; i < all.size(); i++) {
      NodeConnection connection = all.get(i).connection;
      if (connection != null) {
        try {
          connection.send(nowNanos);
        } catch (IOException e) {
          nodes.broken(connection, e, nowNanos);
        }
      }
    }
  }
}
