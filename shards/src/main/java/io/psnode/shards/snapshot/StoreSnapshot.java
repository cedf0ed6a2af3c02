package io.psnode.shards.snapshot;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import io.psnode.api.internal.Section;
import io.psnode.shards.rows.Records;
import io.psnode.shards.table.Table;
import io.psnode.shards.table.TableState;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.List;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * A snapshot whose chunks are each one section: a table's state, {@link Records}, or {@link
 * DeletionChunks}.
 */
public final class StoreSnapshot implements Snapshot {
  /** A section header followed by a {@link TableState} in JSON. */
  public static final int STATE = 102;

  private static final Gson GSON = new Gson();

  private final ArrayDeque<RowCursor> cursors = new ArrayDeque<>();
  private final ArrayDeque<DeletionChunks> deletions = new ArrayDeque<>();
  private final PreservedChunks preserved = new PreservedChunks();
  private final SpareChunks spare = new SpareChunks();
  private boolean lostRows;

  public void addState(TableState state) {
    byte[] json = GSON.toJson(state).getBytes(UTF_8);
    ByteBuffer chunk = Records.wrap(new byte[Section.HEADER_BYTES + json.length]);
    Section.putHeader(chunk, 0, state.table().id(), STATE, 0, 0, 0, 0, 0, 0);
    preserved.add(Records.unwrap(chunk.put(Section.HEADER_BYTES, json)));
  }

  public static TableState readState(byte[] chunk) {
    int length = chunk.length - Section.HEADER_BYTES;
    return GSON.fromJson(new String(chunk, Section.HEADER_BYTES, length, UTF_8), TableState.class);
  }

  /** Includes the rows of one of a table's maps that were written in its last {@code ticks}. */
  public void addRows(Table table, int op, long ticks) {
    if (table.mapOf(op).size() > 0 && ticks > 0) {
      cursors.add(new RowCursor(table.mapOf(op), table.def.id(), op, ticks, preserved));
    }
  }

  /**
   * They come after all rows, since a copy keeps deletions in proportion to the rows that it has.
   */
  public void addDeletions(Table table) {
    if (table.rows.tick > 0) {
      deletions.add(new DeletionChunks(table));
    }
  }

  @Override
  public byte @Nullable [] next() {
    return next(spare::take);
  }

  @Override
  public void recycle(byte[] chunk) {
    spare.give(chunk);
  }

  byte @Nullable [] next(IntFunction<byte[]> arrays) {
    while (!cursors.isEmpty()) {
      RowCursor cursor = cursors.getFirst();
      byte[] chunk = cursor.next(arrays);
      if (chunk != null) {
        return chunk;
      }
      lostRows |= cursor.lostRows();
      cursor.flush();
      cursors.removeFirst().close();
    }
    while (!deletions.isEmpty() && !deletions.getFirst().hasNext()) {
      deletions.removeFirst();
    }
    return deletions.isEmpty() ? null : deletions.getFirst().next();
  }

  @Override
  public List<byte[]> drainPreserved() {
    cursors.forEach(RowCursor::flush);
    return preserved.drain();
  }

  /**
   * Like {@link #drainPreserved}, but leaves rows that fill no chunk yet, up to so many bytes. Full
   * chunks can reuse {@code spare} arrays, while every other length is garbage.
   */
  List<byte[]> drainFullChunks(SpareChunks spare, long mayStayBytes) {
    preserved.arrays = spare::take;
    return preserved.collectingBytes > mayStayBytes ? drainPreserved() : preserved.drain();
  }

  long preservedBytes() {
    return preserved.bytes();
  }

  /** Whether a table was dropped before all its rows were handed out. */
  boolean lostRows() {
    return lostRows;
  }

  @Override
  public void close() {
    cursors.forEach(RowCursor::close);
    cursors.clear();
    deletions.clear();
    preserved.drain();
  }
}
