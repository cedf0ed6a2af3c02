/** Orders the rows of each epoch in bounded memory, and loads batches ahead. Internal. */
@NullMarked
package io.psnode.trainer.shuffle;

import org.jspecify.annotations.NullMarked;
