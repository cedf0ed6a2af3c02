package io.psnode.shards.rows;

import io.psnode.shards.index.Entry;
import io.psnode.shards.index.IndexWalk;
import io.psnode.shards.index.RowIndex;
import io.psnode.shards.memory.Arena;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongConsumer;

/**
 * A map from hashes to rows of one size, each with a change stamp. Every change goes through here,
 * so that open snapshots get a row's old value first.
 */
public final class RowMap {
  /** Ages are cut down to this from time to time, so that 32-bit stamps never wrap. */
  public static final int MAX_AGE = 1 << 30;

  /** An open snapshot, which must see a row before it changes. */
  public interface Observer {
    /** The row of this index entry is about to be changed or removed. */
    void preserve(long entry);

    /** The whole map is being cleared. */
    void abandon();
  }

  public final RowIndex index;
  public final RowPages pages;
  public final int rowBytes;
  public final List<Observer> observers = new ArrayList<>();

  /** Counts the changes to this map. The same on every copy. */
  public long tick;

  private long expectedRows;

  public RowMap(Arena arena, int shard, int shardCount, int rowBytes) {
    this.index = new RowIndex(arena, shard, shardCount);
    this.pages = new RowPages(arena, rowBytes);
    this.rowBytes = rowBytes;
  }

  public long size() {
    return index.size();
  }

  public long bytes() {
    return index.bytes() + pages.bytes();
  }

  public long address(long entry) {
    return pages.address(Entry.row(entry));
  }

  /** How many ticks ago the row was written. */
  public int age(long entry) {
    return (int) tick - Entry.stamp(entry);
  }

  /** Begins a change. */
  public void advance() {
    if (++tick % (MAX_AGE / 2) == 0) {
      forEach(entry -> Entry.setStamp(entry, (int) tick - Math.min(age(entry), MAX_AGE)));
    }
  }

  public void startPlan() {
    index.startPlan();
    expectedRows = 0;
  }

  /** Makes room for one more new key of this plan, if the arena stays within {@code limit}. */
  public boolean expect(long hash, long limit) {
    if (!pages.reserve(expectedRows + 1, limit) || !index.expect(hash, limit)) {
      return false;
    }
    expectedRows++;
    return true;
  }

  /** Adds a row with any contents, and returns its entry. */
  public long create(long hash) {
    return index.insert(hash, pages.allocate(), (int) tick);
  }

  /** Stamps a row that is about to change, and returns its address. */
  public long edit(long entry) {
    preserve(entry);
    Entry.setStamp(entry, (int) tick);
    return address(entry);
  }

  /** Stamps rows that are about to change. */
  public void editAll(long[] entries, int from, int count) {
    for (int i = from; i < from + count && !observers.isEmpty(); i++) {
      preserve(entries[i]);
    }
    for (int i = from; i < from + count; i++) {
      Entry.setStamp(entries[i], (int) tick);
    }
  }

  public void remove(long entry) {
    preserve(entry);
    pages.free(Entry.row(entry));
    index.remove(entry);
  }

  private void preserve(long entry) {
    for (int i = 0; i < observers.size(); i++) {
      observers.get(i).preserve(entry);
    }
  }

  /** Visits entries in hash order. The action may not add or remove any. */
  public void forEach(LongConsumer action) {
    IndexWalk walk = new IndexWalk(index, index.firstHash());
    for (int count = walk.next(); count > 0; count = walk.next()) {
      for (int i = 0; i < count; i++) {
        action.accept(walk.entries[i]);
      }
    }
  }

  public void clear() {
    observers.forEach(Observer::abandon);
    observers.clear();
    index.clear();
    pages.clear();
  }
}
