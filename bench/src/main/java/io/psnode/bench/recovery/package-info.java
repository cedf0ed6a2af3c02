/** Measures a server's disk use under load, and its return after {@code kill -9}. */
@NullMarked
package io.psnode.bench.recovery;

import org.jspecify.annotations.NullMarked;
