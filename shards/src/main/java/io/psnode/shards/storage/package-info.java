/**
 * Internal: the interface to wherever checkpoints and exports are kept, a folder behind it, and the
 * lease by which one cluster owns such a place.
 */
@NullMarked
package io.psnode.shards.storage;

import org.jspecify.annotations.NullMarked;
