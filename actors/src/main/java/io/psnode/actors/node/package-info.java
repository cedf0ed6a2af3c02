/** Internal: starts a node, joins it to its cluster and stops it. It may change in any release. */
@NullMarked
package io.psnode.actors.node;

import org.jspecify.annotations.NullMarked;
