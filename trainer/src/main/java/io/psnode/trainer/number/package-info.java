/** Turns numbers of any scale into features, with scales and quantiles from a sample. Internal. */
@NullMarked
package io.psnode.trainer.number;

import org.jspecify.annotations.NullMarked;
