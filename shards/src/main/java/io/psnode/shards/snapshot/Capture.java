package io.psnode.shards.snapshot;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Section;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowMap;
import io.psnode.shards.table.Table;
import io.psnode.shards.table.TableMark;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * One shard's part of a checkpoint: a snapshot of some tables, whole or as changes, with a bounded
 * buffer for the old values of rows that are overwritten meanwhile. Only {@link #close} and the two
 * accessors may be called from outside the shard's thread.
 */
public final class Capture implements AutoCloseable {
  private static final int MAX_BUFFER_BYTES = 2 << 20;
  private static final int DELETED_KEYS_A_CHUNK = 32_768;

  private record Deleted(int tableId, int dim, PrimitiveIterator.OfLong keys) {}

  private final Arena arena;
  private final long storeId;
  private final long bufferBytes;
  private final StoreSnapshot snapshot = new StoreSnapshot();
  private final ArrayDeque<Deleted> deleted = new ArrayDeque<>();
  private final List<TableMark> marks = new ArrayList<>();
  private volatile boolean closed;
  private volatile @Nullable Object hold;
  private boolean ended;

  public Capture(Arena arena, int shardCount, long storeId) {
    this.arena = arena;
    this.storeId = storeId;
    // All shards' buffers together take at most half of what the budget keeps free for them.
    this.bufferBytes = Math.min(MAX_BUFFER_BYTES, arena.budget() / 32 / shardCount);
    arena.tryCharge(bufferBytes, Arena.NO_LIMIT);
  }

  public void add(Table table, @Nullable TableMark base) {
    int id = table.def.id();
    long tick = table.rows.tick;
    long sketchTick = table.admission.blocks.tick;
    LongStream keys = base == null ? null : table.deletions.since(base.tick());
    if (base != null && keys != null && tick - base.tick() < RowMap.MAX_AGE) {
      deleted.add(new Deleted(id, table.def.dim(), keys.iterator()));
      snapshot.addRows(table, Records.ROWS, tick - base.tick());
      snapshot.addRows(table, Records.SKETCH, sketchTick - base.sketchTick());
      marks.add(table.mark(true));
    } else {
      snapshot.addRows(table, Records.ROWS, Long.MAX_VALUE);
      snapshot.addRows(table, Records.SKETCH, Long.MAX_VALUE);
      marks.add(table.mark(false));
    }
  }

  /** Identifies the copy that was captured. Ticks of different copies are not comparable. */
  public long storeId() {
    return storeId;
  }

  /** One for each table, except those that this shard has never seen a key of. */
  public List<TableMark> marks() {
    return List.copyOf(marks);
  }

  /**
   * About {@code wantedBytes} of sections, and most rows in the buffer; or null at the end. All
   * deletions come before any rows.
   */
  public @Nullable List<byte[]> take(SpareChunks spare, int wantedBytes) {
    if (closed) {
      throw ErrorCode.RETRY.refusal("the shard left this server during the checkpoint");
    }
    if (!deleted.isEmpty()) {
      return List.of(takeDeleted());
    }
    if (ended) {
      return null;
    }
    List<byte[]> chunks = new ArrayList<>();
    for (int bytes = 0; bytes < wantedBytes && chunks.size() < 8 && !ended; ) {
      byte[] chunk = snapshot.next(spare::take);
      ended = chunk == null;
      if (chunk != null) {
        chunks.add(chunk);
        bytes += chunk.length;
      }
    }
    if (snapshot.lostRows()) {
      throw ErrorCode.RETRY.refusal("a table was dropped during the checkpoint");
    }
    chunks.addAll(snapshot.drainFullChunks(spare, bufferBytes / 2));
    hold = null;
    return chunks;
  }

  private byte[] takeDeleted() {
    Deleted table = deleted.getFirst();
    LongStream.Builder some = LongStream.builder();
    for (int i = 0; i < DELETED_KEYS_A_CHUNK && table.keys().hasNext(); i++) {
      some.add(table.keys().nextLong());
    }
    if (!table.keys().hasNext()) {
      deleted.removeFirst();
    }
    long[] keys = some.build().distinct().toArray();
    ByteBuffer chunk =
        Records.allocate(table.tableId(), Section.DELETE, keys.length, table.dim(), 0);
    chunk.position(Records.keyAt(0)).asLongBuffer().put(keys);
    return Records.unwrap(chunk);
  }

  public boolean congested() {
    boolean full = !closed && snapshot.preservedBytes() > bufferBytes;
    if (full != (hold != null)) {
      hold = full ? new Object() : null;
    }
    return full;
  }

  /** The same object for as long as writes wait without a break, and else null. For any thread. */
  public @Nullable Object hold() {
    return hold;
  }

  /** Lets go of the rows once the capture is over, and returns whether it is. */
  public boolean releaseIfOver() {
    if (closed || ended) {
      snapshot.close();
      arena.refund(bufferBytes);
      return true;
    }
    return false;
  }

  /** Gives up. The shard notices at its next write or round of maintenance. */
  @Override
  public void close() {
    closed = true;
  }
}
