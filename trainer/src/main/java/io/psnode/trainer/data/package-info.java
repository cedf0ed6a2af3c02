/** Turns users' files into shuffled batches of hashed features. Internal. */
@NullMarked
package io.psnode.trainer.data;

import org.jspecify.annotations.NullMarked;
