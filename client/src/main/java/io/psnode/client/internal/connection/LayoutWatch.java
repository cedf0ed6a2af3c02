package io.psnode.client.internal.connection;

import io.psnode.transport.Calls;
import io.psnode.transport.Json;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Long polls for the next layout, kept open while a call is overdue or was told to retry. There are
 * two, at different nodes, because one of them may be the node that has frozen or is cut off.
 */
final class LayoutWatch {
  /** A node holds a poll for a second. One that is much older no longer counts as open. */
  private static final long OVERDUE_NANOS = TimeUnit.MILLISECONDS.toNanos(1_500);

  /** Servers of the first release answer at once, and must not be asked without a pause. */
  private static final long PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(200);

  private final NodeRegistry nodes;
  private final @Nullable Poll[] polls = new Poll[2];
  private int lastAsked;

  LayoutWatch(NodeRegistry nodes) {
    this.nodes = nodes;
  }

  void keepOpen(long nowNanos) {
    for (int slot = 0; slot < polls.length; slot++) {
      Poll poll = polls[slot];
      if (poll == null || poll.isOver(nowNanos)) {
        polls[slot] = null;
        polls[slot] = start(nowNanos);
      }
    }
  }

  /** Asks the next node in turn that has no poll. Dials those that it passes. */
  private @Nullable Poll start(long nowNanos) {
    List<RemoteNode> all = nodes.all();
    for (int tried = 0; tried < all.size(); tried++) {
      lastAsked = (lastAsked + 1) % all.size();
      RemoteNode node = all.get(lastAsked);
      NodeConnection connection = nodes.connect(node, nowNanos);
      if (connection != null && node.responsive(nowNanos) && !isPolled(connection)) {
        Poll poll = new Poll(node, connection, nodes.layoutVersion() + 1, nowNanos);
        connection.call(
            Calls.LAYOUT, Json.write(new Calls.LayoutRequest(poll.version)), poll, nowNanos);
        return poll;
      }
    }
    return null;
  }

  private boolean isPolled(NodeConnection connection) {
    for (Poll poll : polls) {
      if (poll != null && poll.connection == connection) {
        return true;
      }
    }
    return false;
  }

  private final class Poll implements PendingRequest {
    final RemoteNode node;
    final NodeConnection connection;
    final long version;
    final long sentNanos;
    boolean answered;

    Poll(RemoteNode node, NodeConnection connection, long version, long sentNanos) {
      this.node = node;
      this.connection = connection;
      this.version = version;
      this.sentNanos = sentNanos;
    }

    @Override
    public void answered(ByteBuffer frame, long nowNanos) {
      answered = true;
      nodes.heardLayout(node, frame, nowNanos);
    }

    boolean isOver(long nowNanos) {
      long age = nowNanos - sentNanos;
      return connection.isClosed()
          || (answered
              ? nodes.layoutVersion() >= version || age >= PAUSE_NANOS
              : age >= OVERDUE_NANOS);
    }
  }
}
