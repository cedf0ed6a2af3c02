package io.psnode.launcher.status;

import io.psnode.launcher.cli.Sizes;
import io.psnode.transport.Status;
import java.util.List;
import java.util.Locale;

/** The table of replicas in a status. */
final class ReplicaRows {
  static final List<String> HEADINGS =
      List.of("REPLICA", "STATE", "LAG", "NAMESPACE", "TABLES", "ROWS", "DTYPE", "MEMORY", "NAME");

  private ReplicaRows() {}

  static List<String> of(Status.Replica replica) {
    Long lag = replica.lagMillis();
    return List.of(
        replica.address(),
        replica.state(),
        lag == null ? "-" : String.format(Locale.ROOT, "%.1f s", lag / 1e3),
        replica.namespace(),
        String.format(Locale.ROOT, "%,d", replica.tables()),
        String.format(Locale.ROOT, "%,d", replica.rows()),
        replica.dtype(),
        Sizes.format(replica.memoryUsed()) + " of " + Sizes.format(replica.memoryBudget()),
        replica.name());
  }
}
