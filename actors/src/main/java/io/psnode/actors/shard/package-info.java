/** Internal: runs each shard as an actor, on the threads that read the sockets. */
@NullMarked
package io.psnode.actors.shard;

import org.jspecify.annotations.NullMarked;
