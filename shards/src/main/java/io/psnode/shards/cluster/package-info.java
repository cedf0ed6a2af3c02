/**
 * Internal: what the coordinator decides, and how a decision is made to last. No threads, sockets
 * or clock.
 */
@NullMarked
package io.psnode.shards.cluster;

import org.jspecify.annotations.NullMarked;
