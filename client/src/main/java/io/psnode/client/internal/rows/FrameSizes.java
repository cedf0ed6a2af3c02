package io.psnode.client.internal.rows;

/**
 * How a call is cut up. Each size counts a request and its reply together.
 *
 * @param partBytes a shard's share of a larger call is cut into parts of this size
 * @param pullFrameBytes a frame takes whole shards' parts until it has this size. Smaller frames
 *     let the server start sooner, and the client unpack one reply while the next is on its way
 * @param writeFrameBytes a write's reply has nothing to unpack, so its frames are larger, which
 *     saves wake-ups
 */
public record FrameSizes(int partBytes, int pullFrameBytes, int writeFrameBytes) {
  public static final FrameSizes USUAL = new FrameSizes(1 << 20, 192 << 10, 256 << 10);
}
