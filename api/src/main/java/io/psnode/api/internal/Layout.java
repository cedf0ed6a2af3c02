package io.psnode.api.internal;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The placement map as clients see it.
 *
 * @param version grows with every decision of the coordinator
 * @param waitingFor why the cluster is not ready; empty when it is
 * @param nodes the address of every member, schedulers too
 * @param shards one route for each shard; empty until the cluster is first ready
 * @param replica set by a replica. Any replica among the seeds then serves the only shard
 */
public record Layout(
    long version,
    boolean ready,
    String waitingFor,
    List<String> nodes,
    List<Route> shards,
    @Nullable Boolean replica) {
  public Layout(
      long version, boolean ready, String waitingFor, List<String> nodes, List<Route> shards) {
    this(version, ready, waitingFor, nodes, shards, null);
  }

  public boolean ofReplica() {
    return Boolean.TRUE.equals(replica);
  }

  /**
   * Where one shard's requests go.
   *
   * @param primary an index into {@code nodes}, or -1 when every copy is lost
   */
  public record Route(int epoch, int primary) {}
}
