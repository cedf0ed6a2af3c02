/** Internal: the figures of checkpoints and resident memory. */
@NullMarked
package io.psnode.bench.checkpoint;

import org.jspecify.annotations.NullMarked;
