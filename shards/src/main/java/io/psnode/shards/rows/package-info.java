/**
 * Internal: rows as bytes: their layout, their pages in memory, and their form in snapshots and
 * checkpoints.
 */
@NullMarked
package io.psnode.shards.rows;

import org.jspecify.annotations.NullMarked;
