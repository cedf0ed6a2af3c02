/** Internal: a server's share of a save, a restore or a clone, as state machines. */
@NullMarked
package io.psnode.shards.checkpoint.worker;

import org.jspecify.annotations.NullMarked;
