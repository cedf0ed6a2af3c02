/** Checks and indexes all rows in a first pass, and reads them again as batches. Internal. */
@NullMarked
package io.psnode.trainer.dataset;

import org.jspecify.annotations.NullMarked;
