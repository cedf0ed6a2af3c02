/**
 * Internal: pulls and writes. Sorts their keys by shard, packs them into ROWS frames, and resends
 * them so that each write applies exactly once.
 */
@NullMarked
package io.psnode.client.internal.rows;

import org.jspecify.annotations.NullMarked;
