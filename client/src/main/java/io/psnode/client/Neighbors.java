package io.psnode.client;

/** The result of {@link SparseTable#nearest}: best first, and of equal scores the lower key. */
@SuppressWarnings("ArrayRecordComponent")
public record Neighbors(long[] keys, float[] scores) {}
