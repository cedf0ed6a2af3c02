/** Internal: off-heap memory: a server's budget, its allocator, and unchecked access to it. */
@NullMarked
package io.psnode.shards.memory;

import org.jspecify.annotations.NullMarked;
