/**
 * Internal: SIMD versions of SGD and Adagrad, and the check that they match the scalar optimizers
 * bit for bit.
 */
@NullMarked
package io.psnode.shards.kernel;

import org.jspecify.annotations.NullMarked;
