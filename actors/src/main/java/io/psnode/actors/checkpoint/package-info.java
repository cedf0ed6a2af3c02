/** Internal: delivers calls, ticks and the results of file I/O to the machines of checkpoints. */
@NullMarked
package io.psnode.actors.checkpoint;

import org.jspecify.annotations.NullMarked;
