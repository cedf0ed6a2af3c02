/** Which members are working, and which of them runs the coordinator. */
@NullMarked
package io.psnode.shards.liveness;

import org.jspecify.annotations.NullMarked;
