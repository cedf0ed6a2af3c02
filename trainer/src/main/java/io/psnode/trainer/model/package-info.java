/** The models' arithmetic, their metrics, and their tables in a cluster. Internal. */
@NullMarked
package io.psnode.trainer.model;

import org.jspecify.annotations.NullMarked;
