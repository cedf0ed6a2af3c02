package io.psnode.client.internal;

/**
 * How an event loop feeds rows to its connections. A frame takes whole shards' parts until it and
 * its reply reach the size of a chunk, and a short rest too.
 */
enum Flow {
  /**
   * Both ends work at once. Smaller frames let the server start sooner and the client unpack
   * meanwhile; larger ones cost fewer wake-ups, and a write's reply has nothing to unpack. With up
   * to 4 MiB open a node keeps reading, so heartbeats always get through. Somewhat less also fits
   * one chunk of the node's buffer pool, which would otherwise map and zero one for each call.
   */
  STREAM(192 << 10, 256 << 10, 3 << 20),

  /** The ends take turns on one core, with one frame that is about the size of its cache. */
  LOCKSTEP(448 << 10, 448 << 10, 0);

  final int pullChunkBytes;
  final int writeChunkBytes;
  final long windowBytes;

  Flow(int pullChunkBytes, int writeChunkBytes, long windowBytes) {
    this.pullChunkBytes = pullChunkBytes;
    this.writeChunkBytes = writeChunkBytes;
    this.windowBytes = windowBytes;
  }
}
