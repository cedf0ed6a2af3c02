/** Internal: starts a node, wires its parts together and stops it. It may change in any release. */
@NullMarked
package io.psnode.actors.node;

import org.jspecify.annotations.NullMarked;
