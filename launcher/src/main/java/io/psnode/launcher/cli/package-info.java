/** Internal: what all commands share. It may change in any release. */
@NullMarked
package io.psnode.launcher.cli;

import org.jspecify.annotations.NullMarked;
