/** Internal: the change stream's pages and cursors, and its reader's state machine. No I/O. */
@NullMarked
package io.psnode.api.internal.changes;

import org.jspecify.annotations.NullMarked;
