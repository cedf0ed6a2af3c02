/** The files of a node's data folder, behind an interface that the simulator can replace. */
@NullMarked
package io.psnode.shards.disk;

import org.jspecify.annotations.NullMarked;
