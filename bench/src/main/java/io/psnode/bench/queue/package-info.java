/** The program behind {@code bench/queue}. */
@NullMarked
package io.psnode.bench.queue;

import org.jspecify.annotations.NullMarked;
