/** Internal: the entry point of ps-node.jar. It may change in any release. */
@NullMarked
package io.psnode.launcher;

import org.jspecify.annotations.NullMarked;
