/**
 * Internal: links between servers' row ports, which carry replication, and the handshake that opens
 * any connection to a row port.
 */
@NullMarked
package io.psnode.actors.peers;

import org.jspecify.annotations.NullMarked;
