/**
 * Internal: control messages and RPCs between nodes, which travel over Pekko's Artery. Rows never
 * travel here.
 */
@NullMarked
package io.psnode.actors.rpc;

import org.jspecify.annotations.NullMarked;
