package io.psnode.launcher.storage;

import io.psnode.shards.memory.Memory;
import io.psnode.shards.storage.ParallelRequests;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * The memory and the threads that all uploads to one service share. There is room for one part of
 * each open file, and for those that are being sent. A save fills all its files in step, so their
 * parts fall due together; sharing the room lets it go on as each is sent, and not once all are.
 */
final class PartQueue {
  static final int CHUNK_BYTES = 256 << 10;

  private static final int THREADS = 8;

  /** Outside the heap, which need not have room for a part of every shard. */
  record Chunk(long address, ByteBuffer bytes) {}

  final Executor threads = newThreads();

  /** Used again while any file is open, since new memory costs a page fault for each 4 KiB. */
  private final ArrayDeque<Chunk> spare = new ArrayDeque<>();

  private long freeBytes = (long) THREADS * S3Upload.MIN_PART_BYTES;
  private long roomOfOpenFiles;

  private static Executor newThreads() {
    var pool =
        new ThreadPoolExecutor(
            THREADS,
            THREADS,
            10,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            ParallelRequests.daemons("ps-node-s3"));
    pool.allowCoreThreadTimeOut(true);
    return pool;
  }

  /** A file adds room for its part before it takes a chunk, and removes it after its last. */
  synchronized void addRoom(long bytes) {
    freeBytes += bytes;
    roomOfOpenFiles += bytes;
    while (roomOfOpenFiles == 0 && !spare.isEmpty()) {
      Memory.free(spare.pop().address());
    }
    notifyAll();
  }

  /** Waits for room, which every part that is sent or fails gives back. */
  synchronized Chunk take() throws InterruptedIOException {
    try {
      while (freeBytes < CHUNK_BYTES) {
        wait();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("the upload was stopped");
    }
    Chunk chunk = spare.isEmpty() ? newChunk() : spare.pop();
    freeBytes -= CHUNK_BYTES;
    return chunk;
  }

  private static Chunk newChunk() {
    long address = Memory.allocate(CHUNK_BYTES);
    return new Chunk(address, Memory.view(address, CHUNK_BYTES));
  }

  synchronized void give(Chunk chunk) {
    spare.push(chunk);
    freeBytes += CHUNK_BYTES;
    notifyAll();
  }
}
