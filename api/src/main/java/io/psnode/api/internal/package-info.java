/** Internal: vocabulary that clients and servers share. It may change in any release. */
@NullMarked
package io.psnode.api.internal;

import org.jspecify.annotations.NullMarked;
