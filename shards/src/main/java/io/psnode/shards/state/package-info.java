/**
 * Internal: the cluster's metadata (nodes, placements, tables, groups, queues) as immutable values.
 */
@NullMarked
package io.psnode.shards.state;

import org.jspecify.annotations.NullMarked;
