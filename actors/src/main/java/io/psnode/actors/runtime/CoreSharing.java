package io.psnode.actors.runtime;

import io.psnode.transport.Polling;
import io.psnode.transport.RowsShape;

/**
 * How far one client's large frames spread over the node's threads. A client on the same machine
 * needs a core of its own for its side of the call.
 */
record CoreSharing(boolean localClient, int threads) {
  private static final int LONG_ROW_BYTES = 2 << 10;

  /** Long rows cost a client as much as a server, so it is left a core throughout. */
  int helpers(RowsShape shape, int bytes) {
    int helpers = bytes / Polling.SMALL_BYTES;
    if (shape.lockstep()) {
      return Math.min(helpers, threads / 2 - 1); // Its other connection needs the other half.
    }
    boolean longRows = shape.keys() < bytes / LONG_ROW_BYTES;
    return localClient && longRows ? Math.min(helpers, threads - 2) : helpers;
  }

  /** The last shards of a pull run while the client unpacks the others' rows. */
  boolean freesCoreEarly(RowsShape shape) {
    return localClient && !shape.writes();
  }
}
