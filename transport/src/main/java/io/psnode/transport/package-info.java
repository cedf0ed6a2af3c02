/** Internal: the codec of docs/protocol.md. It needs no Netty. It may change in any release. */
@NullMarked
package io.psnode.transport;

import org.jspecify.annotations.NullMarked;
