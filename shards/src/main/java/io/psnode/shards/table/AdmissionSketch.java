package io.psnode.shards.table;

import io.psnode.shards.memory.Arena;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowMap;

/**
 * Counts the pushes of keys that have no row yet, in a sketch of bounded size.
 *
 * <p>The leading 18 bits of a key's hash pick a block of 16 counters, each a 24-bit fingerprint and
 * an 8-bit count, the most recently pushed first. A full block forgets its last. Blocks are rows of
 * a {@link RowMap}, so they exist only once used, and are copied and saved like any rows. They
 * follow ranges of hashes, so they mean the same for any number of shards.
 */
public final class AdmissionSketch {
  /** Of one table, over all shards. */
  public static final int MAX_BLOCKS = 1 << 18;

  private static final int BLOCK_BYTES = Records.SKETCH_BLOCK_BYTES;

  private static final long BLOCK_MASK =
      -1L << (Long.SIZE - Integer.numberOfTrailingZeros(MAX_BLOCKS));
  private static final int COUNT_MASK = 0xFF;

  public final RowMap blocks;

  AdmissionSketch(Arena arena, int shard, int shardCount) {
    blocks = new RowMap(arena, shard, shardCount, BLOCK_BYTES);
  }

  /** A block that straddles two shards is a separate block in each. */
  private long blockOf(long hash) {
    long block = hash & BLOCK_MASK;
    return blocks.index.covers(block) ? block : blocks.index.firstHash();
  }

  /** Makes room to count this key, if the arena stays within {@code limit}. */
  public boolean expect(long hash, long limit) {
    return blocks.index.find(blockOf(hash)) != 0 || blocks.expect(blockOf(hash), limit);
  }

  public int pushesOf(long hash) {
    long entry = blocks.index.find(blockOf(hash));
    if (entry == 0) {
      return 0;
    }
    long block = blocks.address(entry);
    return countOf(hash, Memory.getInt(counterOf(hash, block)));
  }

  /** Counts one push. At the {@code needed}-th it forgets the key and returns true. */
  public boolean admits(long hash, int needed) {
    long entry = blocks.index.find(blockOf(hash));
    long block = entry == 0 ? createBlock(hash) : blocks.edit(entry);
    long counter = counterOf(hash, block);
    int pushes = countOf(hash, Memory.getInt(counter)) + 1;
    if (pushes < needed) {
      Memory.move(block, block + Integer.BYTES, counter - block);
      Memory.putInt(block, fingerprintOf(hash) | pushes);
      return false;
    }
    long last = block + BLOCK_BYTES - Integer.BYTES;
    Memory.move(counter + Integer.BYTES, counter, last - counter);
    Memory.putInt(last, 0);
    return true;
  }

  private long createBlock(long hash) {
    long block = blocks.address(blocks.create(blockOf(hash)));
    Memory.zero(null, block, BLOCK_BYTES);
    return block;
  }

  /** The address of the key's counter, or of the block's last. */
  private static long counterOf(long hash, long block) {
    long last = block + BLOCK_BYTES - Integer.BYTES;
    long counter = block;
    while (counter < last && countOf(hash, Memory.getInt(counter)) == 0) {
      counter += Integer.BYTES;
    }
    return counter;
  }

  private static int countOf(long hash, int counter) {
    return (counter & ~COUNT_MASK) == fingerprintOf(hash) ? counter & COUNT_MASK : 0;
  }

  private static int fingerprintOf(long hash) {
    return (int) hash & ~COUNT_MASK;
  }
}
