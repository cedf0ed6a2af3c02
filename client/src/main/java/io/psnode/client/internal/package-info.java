/**
 * Internal: the implementation of the client's entry points. Its subpackages are layers, each using
 * only those after it: group, table, rows, call, connection. It may change in any release.
 */
@NullMarked
package io.psnode.client.internal;

import org.jspecify.annotations.NullMarked;
