/** The commands train, predict and demo. Internal. */
@NullMarked
package io.psnode.launcher.train;

import org.jspecify.annotations.NullMarked;
