package io.psnode.shards.folder;

import io.psnode.shards.consensus.Vote;
import io.psnode.shards.state.NodeRun;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * All that a folder keeps besides rows, stored as JSON. A reader skips fields that it does not
 * know, so a later release can add some without a new format.
 *
 * @param shards 0 for a scheduler
 * @param clusterId null until the node has held a state of its cluster
 * @param clusterName that cluster's; null whenever its id is
 * @param seeds those with which it first came to that cluster; null if they were not recorded
 */
record StoredNode(
    long id,
    int shards,
    NodeRun run,
    @Nullable String clusterId,
    @Nullable String clusterName,
    @Nullable List<String> seeds,
    Vote vote) {}
