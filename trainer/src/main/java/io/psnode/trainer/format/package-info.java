/** Finds the columns of a file, and parses LibSVM, CSV and Criteo rows. Internal. */
@NullMarked
package io.psnode.trainer.format;

import org.jspecify.annotations.NullMarked;
