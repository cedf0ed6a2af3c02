/** Internal: the coordinator's decisions about tables: declare, open, alter, rename and drop. */
@NullMarked
package io.psnode.shards.catalog;

import org.jspecify.annotations.NullMarked;
