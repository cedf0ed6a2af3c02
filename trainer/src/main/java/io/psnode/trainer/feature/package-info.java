/** Turns cells and labels into hashed features and targets, as a stored schema says. Internal. */
@NullMarked
package io.psnode.trainer.feature;

import org.jspecify.annotations.NullMarked;
