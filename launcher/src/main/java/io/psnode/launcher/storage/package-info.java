/** Internal: the remote places of checkpoints and exports, and the addresses that name them. */
@NullMarked
package io.psnode.launcher.storage;

import org.jspecify.annotations.NullMarked;
