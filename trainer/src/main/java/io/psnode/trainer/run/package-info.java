/** The training loop and its progress. Internal. */
@NullMarked
package io.psnode.trainer.run;

import org.jspecify.annotations.NullMarked;
