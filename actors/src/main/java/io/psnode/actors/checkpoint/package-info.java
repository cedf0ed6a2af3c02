/** Internal: saves and restores checkpoints on a running cluster. */
@NullMarked
package io.psnode.actors.checkpoint;

import org.jspecify.annotations.NullMarked;
