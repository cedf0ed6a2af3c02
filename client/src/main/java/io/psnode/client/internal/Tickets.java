package io.psnode.client.internal;

import io.psnode.client.DataQueue;
import io.psnode.transport.GroupCalls;
import java.util.Optional;

/** One member's dealings with a data queue. */
final class Tickets implements DataQueue {
  private static final long NONE = -1;

  private final Client client;
  private final GroupCalls.Seat seat;
  private final String name;
  private final String source;
  private final int splits;
  private final int epochs;
  private long held = NONE;

  Tickets(Client client, GroupCalls.Seat seat, String name, String source, int splits, int epochs) {
    this.client = client;
    this.seat = seat;
    this.name = name;
    this.source = source;
    this.splits = splits;
    this.epochs = epochs;
  }

  @Override
  public Optional<Split> next() {
    GroupCalls.Taken taken =
        client.loop.run(
            new ControlCall<>(
                client.loop,
                client.rows.deadline(),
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
