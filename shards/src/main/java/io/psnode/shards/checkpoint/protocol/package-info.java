/**
 * Internal: what the state machines of checkpoints say to each other, ask of their host, and
 * commit. docs/internals/checkpoint-jobs.md describes the protocol.
 */
@NullMarked
package io.psnode.shards.checkpoint.protocol;

import org.jspecify.annotations.NullMarked;
