package io.psnode.shards.changes;

import io.psnode.api.internal.changes.ChangePage;
import io.psnode.shards.index.Entry;
import io.psnode.shards.index.Hashes;
import io.psnode.shards.index.IndexWalk;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.rows.RowMap;
import io.psnode.shards.table.Table;
import java.util.ArrayDeque;
import java.util.PrimitiveIterator;
import java.util.stream.LongStream;

/**
 * One shard's weights of a table at one instant, or those that changed between a tick and that
 * instant, handed out in pages while writes go on. A row that is about to change before the walk
 * has reached it is set aside, and goes out with the next page.
 */
final class ExportSnapshot implements RowMap.Observer {
  /** What the objects of a row that is set aside take. */
  private static final int OVERHEAD_BYTES = 48;

  @SuppressWarnings("ArrayRecordComponent")
  private record Preserved(long hash, byte[] weights) {}

  final Table table;
  final long tick;

  /** The number of the request that must come next. Pages are not kept, so none can be repeated. */
  long nextRequest;

  int idleTicks;
  boolean abandoned;

  private final boolean whole;
  private final long ageLimit;
  private final int step;
  private final long expireAfterSteps;
  private final IndexWalk walk;
  private final PrimitiveIterator.OfLong deleted;
  private final ArrayDeque<Preserved> preserved = new ArrayDeque<>();
  private final ArrayDeque<Long> expired = new ArrayDeque<>();
  private boolean walked;

  /** {@code after} is -1 for the whole table. A key in {@code deleted} may have a row again. */
  ExportSnapshot(Table table, long after, LongStream deleted) {
    this.table = table;
    this.tick = table.rows.tick;
    this.whole = after < 0;
    this.ageLimit = whole ? Long.MAX_VALUE : tick - after;
    this.step = (int) table.step;
    this.expireAfterSteps = table.def.lifeCycle().expireAfterSteps();
    this.walk = new IndexWalk(table.rows.index, table.rows.index.firstHash());
    this.deleted = deleted.iterator();
    this.walked = ageLimit == 0 && expireAfterSteps == 0;
    table.rows.observers.add(this);
  }

  long bytes() {
    return (long) preserved.size() * (OVERHEAD_BYTES + table.layout.vectorBytes())
        + (long) expired.size() * OVERHEAD_BYTES;
  }

  long firstRoom() {
    return 1 + Math.min(table.rows.size(), whole ? Long.MAX_VALUE : ChangePass.GUESSED_ROWS);
  }

  /** Whether the row is owed to the reader. One that had expired is noted as deleted instead. */
  private boolean claim(long entry) {
    long ageThen = table.rows.age(entry) - (table.rows.tick - tick);
    if (ageThen < 0) {
      return false;
    }
    if (expireAfterSteps > 0) {
      int rowStep = Memory.getInt(table.rows.address(entry) + table.layout.stepAt());
      if (Integer.toUnsignedLong(step - rowStep) > expireAfterSteps) {
        if (!whole) {
          expired.add(Hashes.keyOf(Entry.hash(entry)));
        }
        return false;
      }
    }
    return ageThen < ageLimit;
  }

  @Override
  public void preserve(long entry) {
    if (!walked && !walk.hasPassed(Entry.hash(entry)) && claim(entry)) {
      byte[] weights = new byte[table.layout.vectorBytes()];
      table.layout.readWeights(null, table.rows.address(entry), weights, Memory.BYTES);
      preserved.add(new Preserved(Entry.hash(entry), weights));
    }
  }

  @Override
  public void abandon() {
    abandoned = true;
  }

  /** Returns whether it was the last page. A key that was deleted comes before its new row. */
  boolean fill(PageWriter page) {
    int room = page.roomForRows();
    while (page.roomForDeleted() > 0 && (deleted.hasNext() || !expired.isEmpty())) {
      page.addDeleted(deleted.hasNext() ? deleted.nextLong() : expired.remove());
    }
    if (!deleted.hasNext()) {
      addRows(page);
    }
    boolean ended = walked && preserved.isEmpty() && expired.isEmpty() && !deleted.hasNext();
    int used = room - page.roomForRows();
    long wanted = (used == room ? 4L * room : used + used / 4L) + preserved.size() + 16;
    page.finish(ended ? ChangePage.ENDED : 0, wanted, tick);
    return ended;
  }

  private void addRows(PageWriter page) {
    int room = page.roomForRows();
    long[] hashes = new long[room];
    int setAside = Math.min(room, preserved.size());
    var oldest = preserved.iterator();
    for (int i = 0; i < setAside; i++) {
      hashes[i] = oldest.next().hash();
    }
    long[] addresses = new long[room];
    int count = setAside;
    for (int visits = 0; count < room && visits < ChangePass.MAX_VISITS && !walked; ) {
      int listed = walk.next(Math.min(Scratch.STAGE_KEYS, room - count));
      // Looking at a row's age in steps costs a cache miss.
      visits += expireAfterSteps > 0 ? 8 * listed : listed;
      for (int i = 0; i < listed; i++) {
        if (claim(walk.entries[i])) {
          hashes[count] = Entry.hash(walk.entries[i]);
          addresses[count++] = table.rows.address(walk.entries[i]);
        }
      }
      walked = walk.ended();
    }
    page.addRows(hashes, addresses, count, hash -> preserved.remove().weights());
  }

  void close() {
    table.rows.observers.remove(this);
  }
}
