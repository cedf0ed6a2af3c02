package io.psnode.client;

/**
 * One batch of a table's change stream. To apply it: if {@code reset}, forget every row; remove
 * {@code deleted}; store the rows; and then keep the cursor. The arrays are the caller's to keep.
 *
 * @param keys distinct, and none of them in {@code deleted}. For a dense tensor they number its
 *     blocks of {@code spec().dim()} floats, of which the last is padded
 * @param values the current row of {@code keys[i]} starts at {@code i * dim}
 * @param deleted keys that have no row now. The reader may never have seen some of them
 * @param cursor text from which any client goes on after this change, in Java or Python
 * @param reset whether a snapshot starts here, which replaces all that came before
 * @param caughtUp whether the reader now has every write that was acknowledged before it asked
 */
@SuppressWarnings("ArrayRecordComponent")
public record Change(
    long[] keys, float[] values, long[] deleted, String cursor, boolean reset, boolean caughtUp) {}
