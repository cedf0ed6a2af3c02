/** An example of training from Spark's executors. */
@NullMarked
package io.psnode.examples.spark;

import org.jspecify.annotations.NullMarked;
