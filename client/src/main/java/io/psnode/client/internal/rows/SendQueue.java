package io.psnode.client.internal.rows;

import io.psnode.client.internal.connection.NodeConnection;
import io.psnode.client.internal.connection.RowSource;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** The shard tasks that wait for their turn on one connection. Guarded by the event loop's lock. */
final class SendQueue implements RowSource {
  private final RowsSender sender;
  private final ArrayDeque<ShardTask> windowed = new ArrayDeque<>();

  /** Sync steps bypass the window: a shard holds them until it has every member's. */
  private final ArrayDeque<ShardTask> unwindowed = new ArrayDeque<>();

  private SendQueue(RowsSender sender) {
    this.sender = sender;
  }

  /** The queue of a connection, which gets one at its first use. */
  static SendQueue of(NodeConnection connection, RowsSender sender) {
    if (connection.rows instanceof SendQueue queue) {
      return queue;
    }
    SendQueue queue = new SendQueue(sender);
    connection.rows = queue;
    return queue;
  }

  /** A resend goes first, since new writes may be waiting for its sequence number to be freed. */
  void add(ShardTask task, boolean resend) {
    if (resend) {
      queueFor(task).addFirst(task);
    } else {
      queueFor(task).addLast(task);
    }
  }

  void remove(ShardTask task) {
    queueFor(task).remove(task);
  }

  private ArrayDeque<ShardTask> queueFor(ShardTask task) {
    return task.call.held() ? unwindowed : windowed;
  }

  @Override
  public @Nullable Outgoing take(long roomBytes) {
    RowsRequest request = sender.take(unwindowed, Long.MAX_VALUE);
    return request != null ? request : sender.take(windowed, roomBytes);
  }
}
