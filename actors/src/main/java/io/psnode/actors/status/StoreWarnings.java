package io.psnode.actors.status;

import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.storage.ClaimReport;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** Words why the next checkpoint would fail, before any save has tried. */
final class StoreWarnings {
  private record Holder(NodeInfo server, ClaimReport claim) {
    /** Both must miss the other, as one listing can fall between a renewal's two files. */
    boolean isApartFrom(Holder other) {
      return claim.misses(other.server.id(), other.claim) && other.claim.misses(server.id(), claim);
    }

    String describe() {
      return server.describe() + " in " + claim.place();
    }
  }

  private StoreWarnings() {}

  static List<String> of(ClusterHealth health) {
    List<String> warnings = new ArrayList<>();
    List<NodeInfo> servers = health.reachedServers();
    List<NodeInfo> without = servers.stream().filter(node -> !node.policy().checkpoints()).toList();
    if (!without.isEmpty() && without.size() < servers.size()) {
      warnings.add(
          "checkpoints will fail: there is no --checkpoint-dir on %s. Give every server the same one"
              .formatted(ClusterHealth.names(without)));
    }
    List<Holder> places = new ArrayList<>();
    for (NodeInfo server : servers) {
      ClaimReport claim = health.statsOf(server.id()).claim();
      if (claim != null && !claim.fault().isEmpty()) {
        warnings.add(
            "checkpoints may fail: %s cannot keep its lease in %s (%s). Mend that, and run `ps-node checkpoint`"
                .formatted(server.describe(), claim.place(), claim.fault()));
      } else if (claim != null) {
        places.add(new Holder(server, claim));
      }
    }
    List<Holder> apart =
        places.stream().filter(holder -> places.stream().anyMatch(holder::isApartFrom)).toList();
    if (!apart.isEmpty()) {
      warnings.add(
          "checkpoints will fail: --checkpoint-dir is not one shared place for %s. Give every server the same one"
              .formatted(apart.stream().map(Holder::describe).collect(Collectors.joining(", "))));
    }
    return warnings;
  }
}
