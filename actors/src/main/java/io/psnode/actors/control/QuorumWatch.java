package io.psnode.actors.control;

import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.util.Set;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Says when a node is in doubt, and so must serve no rows: the others may have gone on without it.
 * It keeps what it has meanwhile.
 *
 * <pre>
 * any         -> no quorum     the members that it reaches are no quorum of the voters
 * no quorum   -> unconfirmed   they are again, but its state may be out of date
 * unconfirmed -> sure          a coordinator has told it the committed state
 * </pre>
 */
final class QuorumWatch {
  private static final Logger LOG = LoggerFactory.getLogger("io.psnode.cluster");

  /** Members that start or stop together miss each other for a moment. */
  private static final long QUIET_MILLIS = 3_000;

  private static final long REMINDER_MILLIS = 60_000;

  private boolean quorum;
  private boolean confirmed;
  private String missing = "";
  private long nextLogMillis;
  private boolean logged;

  /** {@code reached} holds lasting ids, and is empty while this node is no member. */
  void update(ClusterState held, Set<Long> reached, boolean justPaused, long nowMillis) {
    quorum = held.isQuorum(reached);
    confirmed &= quorum;
    String before = missing;
    missing = quorum || reached.isEmpty() ? "" : absentVoters(held, reached, justPaused);
    if (!missing.equals(before)) {
      nextLogMillis = nowMillis + QUIET_MILLIS;
    } else if (!missing.isEmpty() && nowMillis >= nextLogMillis) {
      LOG.warn("Waiting for {}", missing);
      logged = true;
      nextLogMillis = nowMillis + REMINDER_MILLIS;
    }
  }

  /** The coordinator that this node follows has sent it the committed state. */
  void confirm() {
    confirmed = quorum;
    if (confirmed && logged) {
      LOG.info("A quorum of the voters is back");
      logged = false;
    }
  }

  /** Whether only the word of a coordinator is missing. */
  boolean awaitsCoordinator() {
    return quorum && !confirmed;
  }

  /** Whom the node waits for; empty if it is in no doubt. */
  String doubt() {
    return confirmed ? "" : missing.isEmpty() ? "the coordinator" : missing;
  }

  private static String absentVoters(ClusterState held, Set<Long> reached, boolean justPaused) {
    String names =
        held.nodes().stream()
            .filter(node -> !reached.contains(node.id()))
            .filter(
                node ->
                    held.voters().contains(node.id()) || held.formerVoters().contains(node.id()))
            .map(NodeInfo::describe)
            .collect(Collectors.joining(", "));
    String advice =
        justPaused
            ? "has just been paused"
            : "may be the one that is cut off; for members that are gone for good, run `ps-node recover`";
    return names.isEmpty()
        ? ""
        : names + " (too few voters are in touch with this node, which " + advice + ")";
  }
}
