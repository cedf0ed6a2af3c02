/** Internal: the status command. It may change in any release. */
@NullMarked
package io.psnode.launcher.status;

import org.jspecify.annotations.NullMarked;
