package io.psnode.client.internal.connection;

import io.psnode.api.internal.HostPort;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * One node as the client sees it: its connection, and whether it responds. Guarded by the event
 * loop's lock.
 */
public final class RemoteNode {
  private static final long SUSPECT_NANOS = TimeUnit.SECONDS.toNanos(1);

  /** A node that owes an answer and is silent for this long is probed. */
  static final long SILENCE_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

  /**
   * A connection that is silent for this long is closed and dialled again. After a network
   * partition it may be dead without either end having been told.
   */
  static final long GIVE_UP_NANOS = TimeUnit.SECONDS.toNanos(10);

  public final HostPort address;
  public final DialBackoff redial = new DialBackoff();
  public @Nullable NodeConnection connection;
  boolean dialling;

  /** Why the last connection or dial failed. */
  @Nullable String problem;

  boolean denied;
  boolean probing;
  long probedNanos;

  RemoteNode(HostPort address) {
    this.address = address;
  }

  /**
   * How long a probe, a layout request that is not held, has gone unanswered. A node answers those
   * without waiting for any other, so a delay means that this node is in trouble.
   */
  long unansweredNanos(long nowNanos) {
    return connection == null || !probing
        ? 0
        : Math.min(nowNanos - probedNanos, connection.silenceNanos(nowNanos));
  }

  public boolean responsive(long nowNanos) {
    return connection != null && unansweredNanos(nowNanos) < SUSPECT_NANOS;
  }

  /** Whether the node has just shown that it is alive. A frozen one is responsive until probed. */
  boolean heardLately(long nowNanos) {
    return connection != null && nowNanos - connection.receivedNanos < SILENCE_NANOS;
  }

  /** The address and its trouble, for an error message. */
  public String describe(long nowNanos) {
    if (connection == null) {
      return address + " (" + (problem == null ? "no answer to the handshake yet" : problem) + ")";
    }
    if (!responsive(nowNanos)) {
      return address + " (connected, but silent)";
    }
    return address + (problem == null ? "" : " (earlier: " + problem + ")");
  }
}
