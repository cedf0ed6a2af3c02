/** Internal: the bench command. Its workloads use only the public client. */
@NullMarked
package io.psnode.launcher.bench;

import org.jspecify.annotations.NullMarked;
