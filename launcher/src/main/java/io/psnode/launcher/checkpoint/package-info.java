/** Internal: the commands checkpoint, restore, export and import. */
@NullMarked
package io.psnode.launcher.checkpoint;

import org.jspecify.annotations.NullMarked;
