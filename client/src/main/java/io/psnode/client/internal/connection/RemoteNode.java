package io.psnode.client.internal.connection;

import io.psnode.api.internal.HostPort;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * One node as the client sees it: its connection, and whether it responds. Guarded by the event
 * loop's lock.
 */
public final class RemoteNode {
  private static final long SUSPECT_NANOS = TimeUnit.SECONDS.toNanos(2);

  /**
   * A connection that is silent for this long is closed and dialled again. After a network
   * partition it may be dead without either end having been told.
   */
  static final long GIVE_UP_NANOS = TimeUnit.SECONDS.toNanos(10);

  public final HostPort address;
  public final RetryBackoff redial = new RetryBackoff();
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
   * How long a layout request has gone unanswered. A node answers those without waiting for any
   * other, so a delay means that this node is in trouble.
   */
  long unansweredNanos(long nowNanos) {
    return connection == null || !probing
        ? 0
        : Math.min(nowNanos - probedNanos, connection.silenceNanos(nowNanos));
  }

  public boolean responsive(long nowNanos) {
    return connection != null && unansweredNanos(nowNanos) < SUSPECT_NANOS;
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
