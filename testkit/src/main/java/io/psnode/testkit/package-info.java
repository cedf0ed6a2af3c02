/** Real clusters inside one JVM, for tests. Start with {@link io.psnode.testkit.TestCluster}. */
@NullMarked
package io.psnode.testkit;

import org.jspecify.annotations.NullMarked;
