/** Internal: the codec of docs/internals/protocol.md. It needs no Netty. */
@NullMarked
package io.psnode.transport;

import org.jspecify.annotations.NullMarked;
