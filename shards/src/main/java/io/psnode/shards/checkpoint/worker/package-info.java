/** Internal: a server's share of a save or a restore, as state machines. */
@NullMarked
package io.psnode.shards.checkpoint.worker;

import org.jspecify.annotations.NullMarked;
