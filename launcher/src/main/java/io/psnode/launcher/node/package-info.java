/** Internal: runs a node as a process. It may change in any release. */
@NullMarked
package io.psnode.launcher.node;

import org.jspecify.annotations.NullMarked;
