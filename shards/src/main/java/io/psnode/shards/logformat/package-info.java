/** Internal: the bytes of the log's and the snapshots' records, which are a stored format. */
@NullMarked
package io.psnode.shards.logformat;

import org.jspecify.annotations.NullMarked;
