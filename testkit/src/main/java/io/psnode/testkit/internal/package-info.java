/** Internal: checks that ps-node's own tests share. It may change in any release. */
@NullMarked
package io.psnode.testkit.internal;

import org.jspecify.annotations.NullMarked;
