/**
 * Internal: the coordinator's decisions about groups of trainers: ranks, leases, barriers and data
 * queues. No threads, sockets or clock.
 */
@NullMarked
package io.psnode.shards.groups;

import org.jspecify.annotations.NullMarked;
