package io.psnode.shards.groups;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.DataQueueState;
import io.psnode.shards.state.DataQueueState.Lease;
import io.psnode.shards.state.Group;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** Decisions about data queues. A repeated take gets the same ticket. */
public final class DataQueues {
  private static final int MAX_QUEUES = 256;
  private static final int MAX_SOURCE_CHARS = 4_096;

  private DataQueues() {}

  /** The data set as the calling member describes it. */
  public record Source(String queue, String text, int splits, int epochs) {}

  /** A ticket, or -1 while others hold all that is left. */
  public record Ticket(long number, boolean ended) {}

  public static Ticket take(
      ClusterState.Draft draft, Group group, long member, Source source, long done) {
    DataQueueState queue = find(draft, group, source);
    List<Lease> open = new ArrayList<>(queue.open());
    open.remove(new Lease(done, member));
    Set<Long> working =
        group.seats().stream()
            .filter(seat -> seat.state() == Group.State.ACTIVE)
            .map(Group.Seat::member)
            .collect(Collectors.toSet());
    Lease lease =
        open.stream()
            .filter(held -> held.member() == member)
            .findFirst()
            .or(() -> open.stream().filter(held -> !working.contains(held.member())).findFirst())
            .orElse(null);
    long next = queue.next();
    long ticket = -1;
    if (lease != null) {
      ticket = lease.ticket();
      open.set(open.indexOf(lease), new Lease(ticket, member));
    } else if (next < (long) queue.splits() * queue.epochs()) {
      ticket = next++;
      open.add(new Lease(ticket, member));
    }
    DataQueueState changed =
        new DataQueueState(
            queue.namespace(),
            queue.group(),
            group.def().id(),
            queue.name(),
            queue.source(),
            queue.splits(),
            queue.epochs(),
            next,
            List.copyOf(open));
    draft.queues.set(draft.queues.indexOf(queue), changed);
    if (ticket >= 0 || open.stream().anyMatch(held -> held.ticket() == done)) {
      // This may change nothing else, and must reach a quorum all the same. A coordinator that has
      // been replaced would answer with a ticket that the member has long since finished, or pass
      // over the report of one that its successor has moved to this member.
      draft.queueRevision++;
    }
    return new Ticket(ticket, changed.ended());
  }

  /**
   * A new run of a group resumes an unfinished queue over the same data, and restarts any other.
   */
  private static DataQueueState find(ClusterState.Draft draft, Group group, Source source) {
    Limits.checkName("queue", source.queue());
    Limits.checkRange(
        "the length of a queue's source", source.text().length(), 0, MAX_SOURCE_CHARS);
    Limits.checkRange("splits", source.splits(), 0, Integer.MAX_VALUE);
    Limits.checkRange("epochs", source.epochs(), 0, Integer.MAX_VALUE);
    for (DataQueueState queue : draft.queues) {
      if (queue.namespace().equals(group.def().namespace())
          && queue.group().equals(group.def().name())
          && queue.name().equals(source.queue())) {
        Source stored = new Source(queue.name(), queue.source(), queue.splits(), queue.epochs());
        boolean sameRun = queue.groupId() == group.def().id();
        if (sameRun && !stored.equals(source)) {
          throw ErrorCode.CONFLICT.refusal(
              "queue '"
                  + queue.name()
                  + "' hands out "
                  + describe(stored)
                  + ", not "
                  + describe(source));
        }
        if (sameRun || (stored.equals(source) && !queue.ended())) {
          return queue;
        }
        draft.queues.remove(queue);
        break;
      }
    }
    if (draft.queues.size() >= MAX_QUEUES) {
      draft.queues.remove(
          draft.queues.stream()
              .filter(
                  old ->
                      old.ended()
                          || draft.groups.stream()
                              .noneMatch(run -> run.def().id() == old.groupId() && run.anyActive()))
              .findFirst()
              .orElseThrow(
                  () ->
                      ErrorCode.INVALID.refusal(
                          "at most " + MAX_QUEUES + " data queues can be in use at once")));
    }
    DataQueueState fresh =
        new DataQueueState(
            group.def().namespace(),
            group.def().name(),
            group.def().id(),
            source.queue(),
            source.text(),
            source.splits(),
            source.epochs(),
            0,
            List.of());
    draft.queues.add(fresh);
    return fresh;
  }

  private static String describe(Source source) {
    return source.epochs() + " epochs of " + source.splits() + " splits of '" + source.text() + "'";
  }
}
