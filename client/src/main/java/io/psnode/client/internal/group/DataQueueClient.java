package io.psnode.client.internal.group;

import io.psnode.client.DataQueue;
import io.psnode.client.internal.call.ControlCall;
import io.psnode.transport.GroupCalls;
import java.util.Optional;

/**
 * Takes splits from a group's data queue for one member. The coordinator names each split by a
 * number, its ticket, which the next request reports as done.
 */
final class DataQueueClient implements DataQueue {
  private static final long NONE = -1;

  private final GroupClient groups;
  private final GroupCalls.Seat seat;
  private final String name;
  private final String source;
  private final int splits;
  private final int epochs;
  private long held = NONE;

  DataQueueClient(
      GroupClient groups,
      GroupCalls.Seat seat,
      String name,
      String source,
      int splits,
      int epochs) {
    this.groups = groups;
    this.seat = seat;
    this.name = name;
    this.source = source;
    this.splits = splits;
    this.epochs = epochs;
  }

  @Override
  public Optional<Split> next() {
    GroupCalls.Taken taken =
        groups.loop.run(
            new ControlCall<>(
                groups.loop,
                groups.rows.deadline(),
                GroupCalls.TAKE,
                new GroupCalls.Take(seat, name, source, splits, epochs, held),
                GroupCalls.Taken.class,
                answer ->
                    answer.ticket() == NONE && !answer.ended()
                        ? "other members to finish their splits of queue '" + name + "'"
                        : null));
    held = taken.ticket();
    return held == NONE
        ? Optional.empty()
        : Optional.of(new Split((int) (held / splits), (int) (held % splits)));
  }
}
