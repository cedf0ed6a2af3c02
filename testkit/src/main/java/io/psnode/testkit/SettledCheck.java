package io.psnode.testkit;

import static java.util.stream.Collectors.toSet;

import io.psnode.transport.Status;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Decides whether a cluster has settled: every node is up, and every shard has all its copies. */
final class SettledCheck {
  private SettledCheck() {}

  /** Why the cluster has not settled; empty if it has. */
  static String obstacle(@Nullable Status status, List<TestNode> running) {
    if (status == null || !status.ready()) {
      return status == null ? "no coordinator answers" : "not ready: " + status.waitingFor();
    }
    Set<String> wanted = running.stream().map(node -> node.address() + " up").collect(toSet());
    List<String> members =
        Stream.concat(status.servers().stream(), status.schedulers().stream())
            .map(member -> member.address() + " " + member.state())
            .toList();
    if (members.size() != wanted.size() || !Set.copyOf(members).equals(wanted)) {
      return "the members are " + members + ", and the running nodes " + running;
    }
    if (status.underReplicated() > 0 || status.moving() > 0) {
      return status.underReplicated() + " shards lack copies, " + status.moving() + " are moving";
    }
    return running.stream().allMatch(node -> node.run().settled()) ? "" : "a node is not ready";
  }
}
