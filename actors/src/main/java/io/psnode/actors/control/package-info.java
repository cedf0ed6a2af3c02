/**
 * Internal: the actors that run a node's voter and the cluster's coordinator, and the RPCs about
 * tables and groups that reach it.
 */
@NullMarked
package io.psnode.actors.control;

import org.jspecify.annotations.NullMarked;
