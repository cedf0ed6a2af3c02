/**
 * Internal: the rules that both the public TableSpec and the servers apply. It depends on no other
 * package. It may change in any release.
 */
@NullMarked
package io.psnode.api.rules;

import org.jspecify.annotations.NullMarked;
