/**
 * Internal: sockets to the nodes, with their handshake, TLS and framing, and the client's copy of
 * the cluster's layout.
 */
@NullMarked
package io.psnode.client.internal.connection;

import org.jspecify.annotations.NullMarked;
