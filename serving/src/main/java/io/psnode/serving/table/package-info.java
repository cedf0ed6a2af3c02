/** One table's weights in a replica's memory, and the search for its nearest rows. */
@NullMarked
package io.psnode.serving.table;

import org.jspecify.annotations.NullMarked;
