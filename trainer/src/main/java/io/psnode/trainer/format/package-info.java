/** Finds the columns of a file, and parses tables, LibSVM and libffm. Internal. */
@NullMarked
package io.psnode.trainer.format;

import org.jspecify.annotations.NullMarked;
