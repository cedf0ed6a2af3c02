/** Internal: what stands behind the client's interfaces. It may change in any release. */
@NullMarked
package io.psnode.client.internal;

import org.jspecify.annotations.NullMarked;
