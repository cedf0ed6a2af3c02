/** Internal: servers that a command starts for itself, in its own process or in a child. */
@NullMarked
package io.psnode.launcher.local;

import org.jspecify.annotations.NullMarked;
