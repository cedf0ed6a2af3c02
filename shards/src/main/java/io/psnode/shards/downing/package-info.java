/**
 * Internal: the split brain resolver's logic, which decides the members to remove after a crash or
 * a partition. No threads, sockets or clock.
 */
@NullMarked
package io.psnode.shards.downing;

import org.jspecify.annotations.NullMarked;
