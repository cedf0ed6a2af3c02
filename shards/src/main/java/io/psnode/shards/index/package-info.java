/** Internal: the hash index that finds a row by its key's hash, and lists rows in hash order. */
@NullMarked
package io.psnode.shards.index;

import org.jspecify.annotations.NullMarked;
