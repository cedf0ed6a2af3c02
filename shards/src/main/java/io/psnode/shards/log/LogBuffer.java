package io.psnode.shards.log;

import io.psnode.shards.logformat.LogEntry;
import io.psnode.shards.logformat.RecordHeader;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/**
 * Gives records their positions, and holds their bytes until the writer takes them. Every shard's
 * thread appends here, under the lock of the {@link LogIndex}.
 */
final class LogBuffer {
  /** Consecutive bytes of one segment, from {@code position} on. */
  record Block(LogSegment segment, long position, ByteBuffer bytes) {}

  /** All records up to {@code end}, and the shards that appended them. */
  record Taken(List<Block> blocks, long end, BitSet shards) {}

  private static final int NATIVE_BLOCKS = 16;
  private static final int HEAP_BLOCK_BYTES = 64 << 10;

  private final LogIndex index;
  private final LogSettings settings;
  private final ByteBuffer header = ByteBuffer.allocate(RecordHeader.BYTES);
  private final ArrayDeque<ByteBuffer> spare = new ArrayDeque<>();
  private List<Block> blocks = new ArrayList<>();
  private BitSet shards = new BitSet();
  private LogSegment segment;
  private int nativeBlocks;

  /** The weight at which a segment is closed. */
  volatile long segmentWeight;

  /** A run starts a segment of its own, so it never writes into an earlier run's files. */
  LogBuffer(LogIndex index, LogSettings settings) {
    this.index = index;
    this.settings = settings;
    this.segmentWeight = settings.minBytes() / 16;
    this.segment = new LogSegment(index.end);
    openSegment(index.end);
  }

  /** Returns the position after the record. {@code record} must have the shard's next number. */
  long append(RecordHeader record, byte[] head, ByteBuffer body) {
    if (segment.weight >= segmentWeight) {
      segment = new LogSegment(index.end);
      openSegment(record.synced());
    }
    index.copies.get(record.shard()).add(record, index.end);
    shards.set(record.shard());
    put(record, ByteBuffer.wrap(head), body);
    return index.end;
  }

  Taken take() {
    Taken taken = new Taken(blocks, index.end, shards);
    blocks = new ArrayList<>();
    shards = new BitSet();
    return taken;
  }

  void recycle(Taken written) {
    for (Block block : written.blocks()) {
      if (block.bytes().isDirect()) {
        spare.push(block.bytes().clear());
      }
    }
  }

  private void openSegment(long synced) {
    index.segments.put(segment.start, segment);
    byte[] opening = LogSegment.opening(index.copies);
    int checksum = RecordHeader.checksumOf(opening);
    put(
        new RecordHeader(LogEntry.Kind.SEGMENT, 0, opening.length, checksum, 0, 0, 0, synced, 0),
        ByteBuffer.wrap(opening),
        ByteBuffer.allocate(0));
  }

  private void put(RecordHeader record, ByteBuffer head, ByteBuffer body) {
    put(record.encode(header, index.end ^ settings.salt()));
    put(head);
    put(body);
    segment.count(record, index.end);
  }

  /** Leaves the position of {@code bytes} as it is. */
  private void put(ByteBuffer bytes) {
    for (int at = bytes.position(); at < bytes.limit(); ) {
      ByteBuffer out = blockWithRoom();
      int length = Math.min(out.remaining(), bytes.limit() - at);
      out.put(out.position(), bytes, at, length).position(out.position() + length);
      at += length;
      index.end += length;
    }
  }

  private ByteBuffer blockWithRoom() {
    Block last = blocks.isEmpty() ? null : blocks.get(blocks.size() - 1);
    if (last == null || !last.segment().equals(segment) || !last.bytes().hasRemaining()) {
      last = new Block(segment, index.end, spare.isEmpty() ? newBlock() : spare.pop());
      blocks.add(last);
    }
    return last.bytes();
  }

  /**
   * Native memory spares the write a copy, but only a collection frees it. So a backlog, which is
   * rare and waits for the disk anyway, goes on the heap.
   */
  private ByteBuffer newBlock() {
    int bytes = settings.blockBytes();
    if (bytes <= HEAP_BLOCK_BYTES || nativeBlocks == NATIVE_BLOCKS) {
      return ByteBuffer.allocate(Math.min(bytes, HEAP_BLOCK_BYTES));
    }
    nativeBlocks++;
    return ByteBuffer.allocateDirect(bytes);
  }
}
