package io.psnode.client;

/**
 * One page of a scan. The arrays are the caller's to keep.
 *
 * @param values the row of {@code keys[i]} starts at {@code i * dim}
 */
public record Rows(long[] keys, float[] values) {}
