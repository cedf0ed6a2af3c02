/** Internal: update rules and initial values, as arithmetic on flat arrays. */
@NullMarked
package io.psnode.shards.optimizer;

import org.jspecify.annotations.NullMarked;
