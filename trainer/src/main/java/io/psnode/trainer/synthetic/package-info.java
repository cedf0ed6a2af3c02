/** Generates click logs for the demo, tests and benchmarks. Internal. */
@NullMarked
package io.psnode.trainer.synthetic;

import org.jspecify.annotations.NullMarked;
