/** Rewrites Parquet files as text, which the table reader then treats like any other. Internal. */
@NullMarked
package io.psnode.trainer.parquet;

import org.jspecify.annotations.NullMarked;
