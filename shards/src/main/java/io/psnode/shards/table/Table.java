package io.psnode.shards.table;

import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.index.Entry;
import io.psnode.shards.index.Hashes;
import io.psnode.shards.index.IndexWalk;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.optimizer.InitialValues;
import io.psnode.shards.optimizer.TableOptimizer;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowLayout;
import io.psnode.shards.rows.RowMap;
import java.util.Arrays;
import java.util.function.LongConsumer;
import java.util.function.LongPredicate;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** One table within one copy of a shard: its rows, its rules and its counters. */
public final class Table {
  public final RowLayout layout;
  public final InitialValues initial;
  public final RowMap rows;
  public final AdmissionSketch admission;
  public final Deletions deletions;
  public final EvictionQueue evictionQueue;
  public final Sweeper sweeper;

  /** The number of blocks of a dense tensor; 0 for a sparse table. */
  public final long denseBlocks;

  private final Arena arena;
  private final int shard;
  private final int shardCount;

  public TableDef def;
  public RowLimit limit;
  public TableOptimizer optimizer;
  public long step;
  public long skipped;
  public long evicted;

  /** Null unless a change stream is reading this copy. */
  public @Nullable WriteJournal journal;

  /**
   * Identifies the last write by a client, or 0 if there was none. A change of life cycle that can
   * take rows away counts as one. The sum over all shards is the table's fingerprint. A restore
   * keeps that sum, so it costs no reading of rows to tell whether a table is as it once was.
   */
  public long lastWrite;

  public SyncStep lastSyncStep = SyncStep.NONE;

  /** Gets the index entry of each row that is about to be deleted, evicted or swept up. */
  public LongConsumer beforeRemoval = entry -> {};

  public Table(TableDef def, Arena arena, int shard, int shardCount) {
    this.def = def;
    this.arena = arena;
    this.shard = shard;
    this.shardCount = shardCount;
    this.optimizer = new TableOptimizer(def.optimizer());
    this.limit = new RowLimit(def.lifeCycle().maxRows(), shard, shardCount);
    this.layout = RowLayout.of(def);
    this.initial = new InitialValues(def);
    this.rows = new RowMap(arena, shard, shardCount, layout.rowBytes());
    this.admission = new AdmissionSketch(arena, shard, shardCount);
    this.deletions = new Deletions(arena);
    this.evictionQueue = new EvictionQueue(rows);
    this.sweeper = new Sweeper();
    this.denseBlocks = def.dense() ? (Limits.denseFloats(def.shape()) - 1) / def.dim() + 1 : 0;
  }

  public void alter(TableDef altered) {
    // The rows are raw memory, so a wrong layout would be read out of bounds.
    if (!RowLayout.of(altered).equals(layout)) {
      throw new IllegalStateException("the rows of " + def + " cannot become " + altered);
    }
    // An unwritten table stays at 0, since a copy that nobody has read does not hold it at all.
    if (lastWrite != 0 && canChangeRows(def.lifeCycle(), altered.lifeCycle())) {
      TableDef.LifeCycle life = altered.lifeCycle();
      for (long setting :
          new long[] {life.maxRows(), life.expireAfterSteps(), life.expireAfterSeconds()}) {
        lastWrite = Keys.hash(lastWrite + setting);
      }
    }
    RowLimit before = limit;
    limit = new RowLimit(altered.lifeCycle().maxRows(), shard, shardCount);
    limit.inherit(before);
    def = altered;
    optimizer = new TableOptimizer(altered.optimizer());
  }

  /** More steps to live bring back the rows that have expired and are not swept up yet. */
  private static boolean canChangeRows(TableDef.LifeCycle before, TableDef.LifeCycle after) {
    return after.expireAfterSteps() != before.expireAfterSteps()
        || after.expireAfterSeconds() < before.expireAfterSeconds()
        || (after.maxRows() > 0 && (before.maxRows() == 0 || after.maxRows() < before.maxRows()));
  }

  public TableState state() {
    return new TableState(
        def,
        rows.tick,
        admission.blocks.tick,
        step,
        skipped,
        evicted,
        limit.reached(),
        lastWrite,
        lastSyncStep.group(),
        lastSyncStep.number());
  }

  public void adopt(TableState state) {
    rows.tick = state.tick();
    admission.blocks.tick = state.sketchTick();
    step = state.step();
    deletions.startAt(state.tick());
    skipped = state.skipped();
    evicted = state.evicted();
    limit.reached(state.atMaxRows());
    lastWrite = state.lastWrite();
    lastSyncStep = new SyncStep(state.syncGroup(), state.syncStep());
  }

  /**
   * Call it before a client's write. The tick tells this shard's writes apart. The id and the time
   * tell them from those of a table that went on from the same checkpoint, here or elsewhere.
   */
  public void beginWrite(long nowMillis) {
    long place = ((long) def.id() << Integer.SIZE) + shard;
    lastWrite = Keys.hash(Keys.hash(Keys.hash(place) + nowMillis) + rows.tick);
  }

  /** The map that a section with this operation writes to. */
  public RowMap mapOf(int op) {
    return op == Records.SKETCH ? admission.blocks : rows;
  }

  /** Whether new keys of this operation get a row only after {@code admit_after} pushes. */
  public boolean requiresAdmission(int op) {
    return op == Section.PUSH && def.lifeCycle().admitAfter() > 1;
  }

  /**
   * Prefetches rows into the cache. A dense tensor needs none, as its blocks lie in the order in
   * which calls name them.
   */
  public void fetchRows(int count, int bytes, Scratch scratch) {
    if (!def.dense()) {
      scratch.touchRows(count, bytes);
    }
  }

  /**
   * Whether too many steps have passed. Such a row counts as absent from that step on, whenever its
   * memory is swept up, so that results do not depend on timing.
   */
  public boolean isStale(long row) {
    return isStaleAt(row, step);
  }

  public boolean isStaleAt(long row, long tableStep) {
    long steps = def.lifeCycle().expireAfterSteps();
    return steps > 0
        && Integer.toUnsignedLong((int) tableStep - Memory.getInt(row + layout.stepAt())) > steps;
  }

  long stepsSince(int rowStep) {
    return Integer.toUnsignedLong((int) step - rowStep);
  }

  /** How many rows must go for {@code max_rows}. */
  public long surplusRows() {
    return limit.surplus(rows.size());
  }

  /** Adds a row with its initial weights and state. Overwrites {@code buffer}. */
  public void create(long hash, float[] buffer) {
    long row = rows.address(rows.create(hash));
    int bytes = layout.vectorBytes();
    initial.fill(hash, buffer);
    layout.initWeights(buffer, row);
    float accumulator = optimizer.rule().initialAccumulator();
    for (int vector = 0; vector < layout.vectors(); vector++) {
      Arrays.fill(buffer, 0, layout.dim(), vector == 0 ? accumulator : 0);
      Memory.copyRow(buffer, Memory.FLOATS, null, row + layout.vectorAt(vector), bytes);
    }
    if (layout.hasScalar()) {
      Memory.putFloat(row + layout.scalarAt(), layout.vectors() == 0 ? accumulator : 0);
    }
  }

  /** Removes a row if it exists, within a change that has begun. */
  public void delete(long hash) {
    long entry = rows.index.find(hash);
    if (entry != 0) {
      beforeRemoval.accept(entry);
      rows.remove(entry);
      deletions.add(Hashes.keyOf(hash), rows.tick, rows.size(), deletionsLimit());
    }
  }

  /** Forgets deletions for which there would have been no room with the rows that are here now. */
  public void shrinkDeletions() {
    deletions.shrinkTo(deletionsLimit());
  }

  /** Takes in deletions from before this copy was built. */
  public void inherit(Deletions.Page older) {
    deletions.inherit(older, deletionsLimit());
  }

  /**
   * A table that evicts deletes most when memory is full, and its change streams would then never
   * get past a snapshot. So it may note deletions in an eighth of the budget's reserve.
   */
  private long deletionsLimit() {
    boolean evicts = def.lifeCycle().whenFull().equals("evict");
    return arena.newRowsLimit() + (evicts ? arena.budget() / 128 : 0);
  }

  /** Removes rows that the primary chose. */
  public void evict(long[] hashes) {
    rows.advance();
    for (long hash : hashes) {
      delete(hash);
    }
    evicted += hashes.length;
  }

  /** Whether the oldest row has expired, and yet would count towards reaching {@code max_rows}. */
  public boolean isAtLimitWithStaleRow() {
    return def.lifeCycle().expireAfterSteps() > 0
        && rows.size() > 0
        && limit.isReachedBy(rows.size())
        && isStale(rows.address(rows.index.find(evictionQueue.peek(hash -> false))));
  }

  /** Removes up to so many rows while {@link #isAtLimitWithStaleRow}, and returns their hashes. */
  public long[] evictStale(int most) {
    LongStream.Builder hashes = LongStream.builder();
    rows.advance();
    for (int i = 0; i < most && isAtLimitWithStaleRow(); i++) {
      long hash = evictionQueue.next(any -> false);
      delete(hash);
      hashes.add(hash);
      evicted++;
    }
    return hashes.build().toArray();
  }

  /** Chooses and removes the least recently written rows, and returns their hashes. */
  public long[] evictOldest(int count, LongPredicate spared) {
    long[] hashes = new long[count];
    rows.advance();
    for (int i = 0; i < count; i++) {
      hashes[i] = evictionQueue.next(spared);
      delete(hashes[i]);
    }
    evicted += count;
    return hashes;
  }

  public long bytes() {
    return rows.bytes() + admission.blocks.bytes() + deletions.bytes();
  }

  public TableMark mark(boolean changesOnly) {
    return new TableMark(
        def.id(),
        rows.tick,
        admission.blocks.tick,
        step,
        rows.size(),
        changesOnly,
        limit.reached(),
        lastWrite);
  }

  public TableStats stats() {
    return new TableStats(
        def.id(), rows.size(), bytes(), skipped, evicted, step, rows.tick, lastWrite, lastSyncStep);
  }

  public long digest() {
    Scratch scratch = Scratch.get();
    IndexWalk walk = new IndexWalk(rows.index, rows.index.firstHash());
    long sum = 0;
    for (int count = walk.next(); count > 0; count = walk.next()) {
      for (int i = 0; i < count; i++) {
        scratch.rows[i] = rows.address(walk.entries[i]);
      }
      scratch.touchRows(count, rows.rowBytes);
      for (int i = 0; i < count; i++) {
        sum += isStale(scratch.rows[i]) ? 0 : digest(Entry.hash(walk.entries[i]), scratch.rows[i]);
      }
    }
    return sum;
  }

  private long digest(long hash, long row) {
    int bytes = layout.modelBytes();
    long digest = hash;
    for (int at = 0; at + Long.BYTES <= bytes; at += Long.BYTES) {
      digest = Keys.hash(digest ^ Memory.getLong(row + at));
    }
    return bytes % Long.BYTES == 0
        ? digest
        : Keys.hash(digest ^ Integer.toUnsignedLong(Memory.getInt(row + bytes - Integer.BYTES)));
  }

  public void close() {
    journal = null;
    rows.clear();
    admission.blocks.clear();
    deletions.forgetUpTo(rows.tick);
  }
}
