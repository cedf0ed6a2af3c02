package io.psnode.client.internal.group;

import io.psnode.api.internal.GroupDef;
import io.psnode.client.internal.call.ErrorMessages;
import io.psnode.client.internal.call.EventLoop;
import io.psnode.client.internal.connection.ClientLog;
import io.psnode.client.internal.rows.RowClient;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The group members of one client. Thread-safe. */
public final class GroupClient {
  final EventLoop loop;
  final RowClient rows;

  private final Set<Lease> leases = new HashSet<>();
  private final Map<Integer, Heard> heardByGroup = new HashMap<>();

  private record Heard(long version, List<Integer> dropped) {}

  public GroupClient(EventLoop loop, RowClient rows) {
    this.loop = loop;
    this.rows = rows;
  }

  synchronized void add(Lease lease) {
    leases.add(lease);
  }

  synchronized void remove(Lease lease) {
    leases.remove(lease);
    if (leases.stream().noneMatch(other -> other.seat.group() == lease.seat.group())) {
      heardByGroup.remove(lease.seat.group());
    }
  }

  /** Logs each loss once, however many of this client's members hear of it. */
  synchronized void heard(GroupDef group, long version, List<Integer> dropped) {
    Heard before = heardByGroup.getOrDefault(group.id(), new Heard(0, List.of()));
    if (version < before.version() || dropped.equals(before.dropped())) {
      return;
    }
    heardByGroup.put(group.id(), new Heard(version, dropped));
    List<Integer> lost = dropped.stream().filter(rank -> !before.dropped().contains(rank)).toList();
    if (!lost.isEmpty()) {
      ClientLog.warn(
          "Group '%s' lost %s, and %s"
              .formatted(
                  group.name(),
                  ErrorMessages.numbered("rank", lost),
                  group.strict() ? "waits for a replacement" : "goes on with the others"));
    }
  }

  /** Leaves all groups in parallel, so that unreachable servers cost one timeout in all. */
  public void closeAll() {
    List<Lease> held;
    synchronized (this) {
      held = List.copyOf(leases);
    }
    held.stream().map(Lease::giveUp).toList().forEach(Runnable::run);
  }
}
