/**
 * Internal: decides which servers hold each shard: failover, repair and balancing. No threads,
 * sockets or clock.
 */
@NullMarked
package io.psnode.shards.placement;

import org.jspecify.annotations.NullMarked;
