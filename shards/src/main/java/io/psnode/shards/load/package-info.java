/**
 * Measurements for diagnosis: a shard's load, its hottest keys, and which ranks wait for which.
 * None of it is replicated or stored, and none of it changes an answer.
 */
@NullMarked
package io.psnode.shards.load;

import org.jspecify.annotations.NullMarked;
