/** Internal: a node's HTTP port. It may change in any release. */
@NullMarked
package io.psnode.launcher.http;

import org.jspecify.annotations.NullMarked;
