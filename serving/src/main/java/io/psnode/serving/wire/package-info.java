/** A replica's side of the wire protocol. */
@NullMarked
package io.psnode.serving.wire;

import org.jspecify.annotations.NullMarked;
