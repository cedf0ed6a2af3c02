/** Internal: the servers' sockets, on Netty. */
@NullMarked
package io.psnode.transport.netty;

import org.jspecify.annotations.NullMarked;
