/**
 * Internal: the coordinator, and the Paxos-style protocol by which a majority of voters commits its
 * decisions. No threads, sockets or clock.
 */
@NullMarked
package io.psnode.shards.consensus;

import org.jspecify.annotations.NullMarked;
