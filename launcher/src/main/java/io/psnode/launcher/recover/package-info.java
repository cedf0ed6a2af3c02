/** Internal: the recover command. It may change in any release. */
@NullMarked
package io.psnode.launcher.recover;

import org.jspecify.annotations.NullMarked;
