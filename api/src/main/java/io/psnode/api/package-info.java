/** What users say to ps-node, and the errors that they hear back. Public API. */
@NullMarked
package io.psnode.api;

import org.jspecify.annotations.NullMarked;
