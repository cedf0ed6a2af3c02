package io.psnode.actors.status;

import io.psnode.shards.catalog.ClosedNamespaces;
import io.psnode.shards.checkpoint.protocol.SaveFailures;
import io.psnode.shards.placement.Losses;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.Ranges;
import io.psnode.transport.Status;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Words what an operator should attend to, each with its remedy, and the worst first. */
final class Warnings {
  /** As long as the alert PsNodeWritesLost fires. */
  private static final Duration LOSS_WARNED_FOR = Duration.ofHours(1);

  private Warnings() {}

  static List<String> of(ClusterHealth health, boolean quorum, long nowMillis) {
    ClusterState state = health.state;
    List<String> warnings = new ArrayList<>();
    if (!quorum && !health.awaited(false).isEmpty()) {
      warnings.add(noQuorum(health));
    }
    if (!health.unreadableShards().isEmpty()) {
      warnings.add(
          "every in-sync copy of shards "
              + Ranges.of(health.unreadableShards())
              + " has damaged files, so calls that need them fail. Repair the files that the"
              + " servers' logs name and restart those, or give the copies up with `ps-node recover`");
    }
    health.waitingShards().forEach((nodes, shards) -> warnings.add(waiting(health, shards, nodes)));
    state.nodes().forEach(node -> addNode(warnings, health, node));
    warnings.addAll(ClosedNamespaces.warnings(state.notes()));
    for (SaveFailures.Failure failure : SaveFailures.of(state)) {
      warnings.add(
          "%s (at %s). Mend that, and run `ps-node checkpoint`"
              .formatted(failure.text(), timeOf(failure.timeMillis())));
    }
    warnings.addAll(StoreWarnings.of(health));
    Status.Event loss = lastLoss(state);
    if (loss != null
        && nowMillis - loss.timeMillis() < LOSS_WARNED_FOR.toMillis()
        && hasTableFromBeforeLoss(state)) {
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

  private static boolean hasTableFromBeforeLoss(ClusterState state) {
    String last = state.notes().get(Losses.LAST_ROLLBACK_TABLE);
    return last == null
        || state.catalog().tables().stream()
            .anyMatch(table -> table.id() <= Integer.parseInt(last));
  }

  private static String noQuorum(ClusterHealth health) {
    List<NodeInfo> ended = health.state.nodes().stream().filter(health::ended).toList();
    if (health.observed.justPaused()) {
      return "this node has just been paused, so all this is its own view, and the others may have"
          + " gone on without it. Wait a moment, or ask another member";
    } else if (!ended.isEmpty() && !health.quorumCanReturn()) {
      return "new nodes answer in place of %s, whose rows and votes ended with their processes. No quorum can return, so `ps-node recover` is the way on"
          .formatted(ClusterHealth.names(ended));
    }
    return "this node has no quorum, so all this is its own view, and it may be the one that is cut"
        + " off. Ask another member before you act";
  }

  private static String waiting(ClusterHealth health, List<Integer> shards, List<NodeInfo> nodes) {
    String waiting =
        "shards %s wait for an up-to-date copy, on %s"
            .formatted(Ranges.of(shards), ClusterHealth.names(nodes));
    // Advice that gives rows up must not rest on a silence that this node may have caused.
    return health.observed.justPaused() ? waiting : waiting + ". " + remedy(health, nodes);
  }

  private static String remedy(ClusterHealth health, List<NodeInfo> holders) {
    if (holders.stream().allMatch(health::ended)) {
      return "New nodes answer on those addresses, so the rows are gone: run `ps-node recover` and restore a checkpoint";
    } else if (holders.stream().noneMatch(NodeInfo::durable)) {
      return "An ephemeral server's rows end with its process: if it has ended, run `ps-node recover` and restore a checkpoint";
    }
    return (holders.stream().allMatch(health::replaced)
            ? "New nodes answer on those addresses, without the data folders. "
            : "")
        + "Bring one back with its data folder or, if none can be, run `ps-node recover`";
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
