package io.psnode.actors.status;

import io.psnode.shards.catalog.ClosedNamespaces;
import io.psnode.shards.checkpoint.protocol.SaveFailures;
import io.psnode.shards.placement.Losses;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.Ranges;
import io.psnode.transport.Status;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Words what an operator should attend to, each with its remedy, and the worst first. */
final class Warnings {
  private Warnings() {}

  static List<String> of(ClusterHealth health) {
    ClusterState state = health.state;
    List<String> warnings = new ArrayList<>();
    if (!health.unreadableShards().isEmpty()) {
      warnings.add(
          "every in-sync copy of shards "
              + Ranges.of(health.unreadableShards())
              + " has damaged files, so calls that need them fail. Repair the files that the"
              + " servers' logs name and restart those, or give the copies up with `ps-node recover`");
    }
    health.waitingShards().forEach((nodes, shards) -> warnings.add(waiting(shards, nodes)));
    state.nodes().forEach(node -> addNode(warnings, health, node));
    warnings.addAll(ClosedNamespaces.warnings(state.notes()));
    for (SaveFailures.Failure failure : SaveFailures.of(state)) {
      warnings.add(
          "%s (at %s). Mend that, and run `ps-node checkpoint`"
              .formatted(failure.text(), timeOf(failure.timeMillis())));
    }
    Status.Event loss = lastLoss(state);
    if (loss != null) {
      warnings.add("reported at " + timeOf(loss.timeMillis()) + ": " + loss.text());
    }
    if (state.nodes().size() == 2) {
      warnings.add(
          "two members cannot fail over from the one that breaks ties; add a third, which may be a"
              + " --role scheduler");
    }
    return warnings;
  }

  private static Instant timeOf(long millis) {
    return Instant.ofEpochMilli(millis).truncatedTo(ChronoUnit.SECONDS);
  }

  static Status.@Nullable Event lastLoss(ClusterState state) {
    String text = state.notes().get(Losses.LAST_ROLLBACK);
    String millis = state.notes().getOrDefault(Losses.LAST_ROLLBACK_MILLIS, "0");
    return text == null ? null : new Status.Event(Long.parseLong(millis), text, true);
  }

  private static String waiting(List<Integer> shards, List<NodeInfo> nodes) {
    return "shards %s wait for an up-to-date copy, on %s. %s"
        .formatted(
            Ranges.of(shards),
            ClusterHealth.names(nodes),
            nodes.stream().anyMatch(NodeInfo::durable)
                ? "Bring one back with its data folder or, if none can be, run `ps-node recover`"
                : "An ephemeral server's rows end with its process: if it has ended, run `ps-node"
                    + " recover` and restore a checkpoint");
  }

  private static void addNode(List<String> warnings, ClusterHealth health, NodeInfo node) {
    NodeStats own = health.statsOf(node.id());
    Status.Folder folder = own.folder();
    String fault = health.diskFault(node);
    if (!fault.isEmpty()) {
      warnings.add(
          "the disk of %s takes no writes (%s). Make room on it, or mend it"
              .formatted(node.describe(), fault));
    } else if (folder != null && folder.slow()) {
      warnings.add(
          "the disk of %s is slow, and holds writes up. Give it a faster or a larger one"
              .formatted(node.describe()));
    }
    if (folder != null && folder.damagedCopies() > 0) {
      warnings.add(
          "%s has found damage in the files of %d of its copies since it started. Check its disk"
              .formatted(node.describe(), folder.damagedCopies()));
    }
    own.warnings().forEach(warning -> warnings.add(node.describe() + " " + warning));
    if (own.memoryBudget() > 0 && own.memoryUsed() > 1.05 * own.memoryBudget()) {
      warnings.add(
          node.describe()
              + " holds more rows than fit its --memory, since its data folder had them. It takes no new ones; raise that, or add a server");
    } else if (own.memoryBudget() > 0 && own.memoryUsed() > 0.9 * own.memoryBudget()) {
      warnings.add(node.describe() + " has used over 90% of its --memory");
    }
  }
}
