package io.psnode.shards.state;

import io.psnode.api.internal.Namespaces;
import java.util.List;

/**
 * The progress of one data queue. It hands out tickets, each of which stands for split {@code
 * ticket % splits} of epoch {@code ticket / splits}.
 *
 * @param group the name of the group that it serves
 * @param groupId the run of that group that took from it last
 * @param next the first ticket that nobody has taken
 * @param open tickets taken and not done; one whose holder is not active goes to the next taker
 */
public record DataQueueState(
    String namespace,
    String group,
    int groupId,
    String name,
    String source,
    int splits,
    int epochs,
    long next,
    List<Lease> open) {
  public DataQueueState {
    namespace = Namespaces.orDefault(namespace);
  }

  public record Lease(long ticket, long member) {}

  public boolean ended() {
    return next == (long) splits * epochs && open.isEmpty();
  }
}
