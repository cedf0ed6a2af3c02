package io.psnode.shards.store;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.changes.TableReaders;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.rows.Records;
import io.psnode.shards.snapshot.Capture;
import io.psnode.shards.snapshot.DeletionChunks;
import io.psnode.shards.snapshot.Snapshot;
import io.psnode.shards.snapshot.StoreSnapshot;
import io.psnode.shards.store.MemoryDecisions.Decision;
import io.psnode.shards.store.MemoryDecisions.Kind;
import io.psnode.shards.table.SyncStep;
import io.psnode.shards.table.Table;
import io.psnode.shards.table.TableMark;
import io.psnode.shards.table.TableState;
import io.psnode.shards.table.TableStats;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * The rows of one copy of one shard. One thread at a time may use it and its snapshots.
 *
 * <p>Requests are {@link Section}s in {@code in[from, to)}, a little-endian buffer that is only
 * read. Copies that get the same calls in the same order are identical, bit for bit; whatever
 * depends on more than that, the primary decides and returns, for backups to replay.
 */
public final class RowStore implements AutoCloseable {
  /** How many rows one call of {@link #maintain} looks at. */
  private static final int MAINTENANCE_ROWS = 16_384;

  private final Arena arena;
  private final int shard;
  private final int shardCount;
  private final Map<Integer, TableDef> defined = new TreeMap<>();

  /** Only the tables that were used, so that the others cost nothing. */
  private final Map<Integer, Table> used = new HashMap<>();

  private final ArrayList<Table> maintenanceOrder = new ArrayList<>();
  private final List<Capture> captures = new ArrayList<>();
  private final SectionParser parser = new SectionParser(this::table);
  private final OverflowedRows overflowed = new OverflowedRows();
  private final Bookmarks bookmarks = new Bookmarks();
  private final long storeId = ThreadLocalRandom.current().nextLong();
  private final Reservation reservation;
  private final TableReaders readers;
  private final PreviousWeights previous;
  private int maintenanceTurn;
  private long overcommitsSeen;
  private boolean backupsFull;
  private boolean restoring;

  public RowStore(Arena arena, int shard, int shardCount) {
    this.arena = arena;
    this.shard = shard;
    this.shardCount = shardCount;
    this.reservation = new Reservation(arena);
    this.readers = new TableReaders(shardCount, Runtime.getRuntime().maxMemory());
    this.previous = new PreviousWeights(arena, this);
  }

  public PreviousWeights previous() {
    return previous;
  }

  /** Creates a table, or alters the one with this id. */
  public void define(TableDef table) {
    Table existing = used.get(table.id());
    if (existing != null) {
      existing.alter(table);
    }
    defined.put(table.id(), table);
  }

  /** Gives a table's rows the id of {@code table}. */
  public void renumber(int formerId, TableDef table) {
    defined.remove(formerId);
    previous.forgetStepsOf(formerId);
    Table rows = used.remove(formerId);
    if (rows != null) {
      used.put(table.id(), rows);
      parser.forgetTables();
    }
    define(table);
  }

  public void drop(int tableId) {
    defined.remove(tableId);
    previous.forgetStepsOf(tableId);
    Table table = used.remove(tableId);
    if (table != null) {
      maintenanceOrder.remove(table);
      parser.forgetTables();
      reservation.grew(tableId, -table.bytes());
      table.close();
    }
  }

  public Collection<TableDef> tables() {
    return List.copyOf(defined.values());
  }

  /** Writes the answers to pulls and scans one after another, from {@code outAt} on. */
  public void read(ByteBuffer in, int from, int to, ByteBuffer out, int outAt) {
    Scratch scratch = Scratch.get();
    try {
      ShortPulls.prefetch(this, in, from, to, scratch);
      for (int at = from, answerAt = outAt; at < to; ) {
        ParsedSection read = parser.one(in, at);
        answerAt = Reads.answer(read, out, answerAt, scratch, bookmarks, readers);
        at = read.end;
      }
    } finally {
      Reference.reachabilityFence(out);
      finish(in, scratch);
    }
  }

  public TableReaders readers() {
    return readers;
  }

  /** Applies a write as the primary, whole or not at all, and returns its decisions. */
  public byte[] write(ByteBuffer in, int from, int to, long nowMillis) {
    Scratch scratch = Scratch.get();
    try {
      Write write = new Write(arena, parser.all(in, from, to), scratch, overflowed);
      write.recall(bookmarks);
      return write.decide(nowMillis, backupsFull, restoring);
    } finally {
      finish(in, scratch);
    }
  }

  /** Tells the tables of a write that was just applied which sync step it was. */
  public void noteSyncStep(ByteBuffer in, int from, int to, SyncStep step) {
    for (int at = from; at < to; at += (int) Section.requestBytes(in, at)) {
      table(Section.table(in, at)).lastSyncStep = step;
    }
  }

  /** What the last write left out. The next write reuses the object. */
  public OverflowedRows overflowed() {
    return overflowed;
  }

  /** While a backup's server is nearly full, {@link #write} acts as if this one were. */
  public void backupsFull(boolean full) {
    backupsFull = full;
  }

  /** While a restore holds memory, {@link #write} says {@code retry} where it lacks room. */
  public void restoring(boolean now) {
    restoring = now;
  }

  /**
   * Keeps other tables' new rows out of the memory that a restore needs for this copy.
   *
   * @param bytes what the {@code staged} tables will take in the end
   * @param freed tables that will be dropped before those are filled
   */
  public void reserve(List<Integer> staged, List<Integer> freed, long bytes) {
    Set<Integer> ids = new HashSet<>(staged);
    ids.addAll(freed);
    reservation.set(ids, bytes - ids.stream().mapToLong(this::bytesOf).sum());
  }

  public void releaseReservation() {
    reservation.release();
  }

  private long bytesOf(int tableId) {
    Table table = used.get(tableId);
    return table == null ? 0 : table.bytes();
  }

  /** Refuses what {@link #write} would refuse, except for lack of memory. */
  public void check(ByteBuffer in, int from, int to) {
    Scratch scratch = Scratch.get();
    try {
      Write.validate(parser.all(in, from, to), scratch);
    } finally {
      finish(in, scratch);
    }
  }

  /** Repeats the primary's write. Refuses with FULL, and nothing applied, if there is no room. */
  public void replay(ByteBuffer in, int from, int to, long nowMillis, byte[] decisions) {
    Scratch scratch = Scratch.get();
    try {
      List<Decision> decided = MemoryDecisions.decode(decisions);
      Write write = new Write(arena, parser.all(in, from, to), scratch, overflowed);
      write.repeat(nowMillis, decided, this::table);
      replayCleanup(decided);
    } finally {
      finish(in, scratch);
    }
  }

  /**
   * Applies one section of a checkpoint or a snapshot. It involves no decision, so every copy does
   * the same. Refuses with FULL, and nothing applied, if there is no room.
   */
  public void load(ByteBuffer section) {
    Table table = table(Section.table(section, 0));
    long bytesBefore = table.bytes();
    Scratch scratch = Scratch.get();
    try {
      if (!tryBulkLoad(section)) {
        new Write(arena, parser.all(section, 0, section.limit()), scratch, overflowed).load();
      }
    } finally {
      finish(section, scratch);
    }
    if ((Section.flags(section, 0) & Records.AT_MAX_ROWS) != 0) {
      table.limit.reached(true);
    }
    if (Records.hasLastWrite(section, 0)) {
      table.lastWrite = Records.lastWrite(section);
    }
    reservation.grew(table.def.id(), table.bytes() - bytesBefore);
  }

  /** Returns false, with no row changed, for a section that {@link BulkLoad} declines. */
  boolean tryBulkLoad(ByteBuffer section) {
    if (Section.op(section, 0) != Records.ROWS) {
      return false;
    }
    Scratch scratch = Scratch.get();
    try {
      ParsedSection rows = new ParsedSection(table(Section.table(section, 0)), section, 0);
      return rows.end == section.limit() && BulkLoad.tryLoad(rows, arena.copiesLimit(), scratch);
    } finally {
      finish(section, scratch);
    }
  }

  /** Does a slice of background work as the primary. Returns null if backups need not hear. */
  public byte @Nullable [] maintain(long nowMillis) {
    List<Decision> decisions = new ArrayList<>();
    captures.removeIf(Capture::releaseIfOver);
    int second = secondOf(nowMillis);
    long rowsLeft = MAINTENANCE_ROWS;
    for (int visited = 0; visited < maintenanceOrder.size() && rowsLeft > 0; visited++) {
      maintenanceTurn = (maintenanceTurn + 1) % maintenanceOrder.size();
      Table table = maintenanceOrder.get(maintenanceTurn);
      if (maintain(table, second, decisions)) {
        rowsLeft -= table.rows.size() + 1;
      }
    }
    return decisions.isEmpty() ? null : MemoryDecisions.encode(decisions);
  }

  /**
   * Called at each tick, on every copy. Copies replay their logs one after another, so the first
   * ones note deletions in memory that the rows of the last ones need.
   */
  public void makeRoomForReplays() {
    long overcommits = arena.overcommits();
    if (overcommits != overcommitsSeen) {
      overcommitsSeen = overcommits;
      maintenanceOrder.forEach(Table::shrinkDeletions);
    }
  }

  private boolean maintain(Table table, int second, List<Decision> decisions) {
    int id = table.def.id();
    boolean worked = false;
    if (table.sweeper.mayHaveExpired(table, second)) {
      long[] expired = table.sweeper.findExpired(table, second, MAINTENANCE_ROWS);
      if (expired.length > 0) {
        table.evict(expired);
        decisions.add(new Decision(Kind.EVICT_AFTER, id, expired));
      }
      worked = true;
    }
    // A table that is being loaded has not reached its final size.
    if (!restoring) {
      MemoryDecisions.reviewLimit(table, decisions);
    }
    if (!restoring && table.surplusRows() > 0) {
      int count = (int) Math.min(table.surplusRows(), MAINTENANCE_ROWS);
      decisions.add(new Decision(Kind.EVICT_AFTER, id, table.evictOldest(count, hash -> false)));
      worked = true;
    }
    if (table.sweeper.wantsCompaction(table.rows)) {
      table.sweeper.compact(table.rows, MAINTENANCE_ROWS);
      decisions.add(new Decision(Kind.COMPACT, id, new long[0]));
      worked = true;
    }
    return worked;
  }

  public void replayMaintenance(byte[] decisions) {
    replayCleanup(MemoryDecisions.decode(decisions));
  }

  private void replayCleanup(List<Decision> decisions) {
    for (Decision decision : decisions) {
      if (decision.kind() == Kind.EVICT_AFTER) {
        table(decision.subject()).evict(decision.values());
      } else if (decision.kind() == Kind.COMPACT) {
        Table table = table(decision.subject());
        table.sweeper.compact(table.rows, MAINTENANCE_ROWS);
      } else if (decision.kind() == Kind.AT_MAX_ROWS) {
        table(decision.subject()).limit.reached(decision.values()[0] != 0);
      }
    }
  }

  /** Everything that a new copy needs, as of now. */
  public Snapshot snapshot() {
    StoreSnapshot snapshot = new StoreSnapshot();
    for (TableDef def : defined.values()) {
      snapshot.addState(stateOf(def));
      Table table = used.get(def.id());
      if (table != null) {
        snapshot.addRows(table, Records.ROWS, Long.MAX_VALUE);
        snapshot.addRows(table, Records.SKETCH, Long.MAX_VALUE);
        snapshot.addDeletions(table);
      }
    }
    return snapshot;
  }

  /** Takes in one chunk of another copy's snapshot. Refuses with FULL if there is no room. */
  public void install(byte[] chunk) {
    ByteBuffer bytes = Records.wrap(chunk);
    if (Section.op(bytes, 0) == StoreSnapshot.STATE) {
      TableState state = StoreSnapshot.readState(chunk);
      define(state.table());
      if (!state.equals(TableState.unused(state.table()))) {
        table(state.table().id()).adopt(state);
      }
    } else if (Section.op(bytes, 0) == DeletionChunks.OP) {
      if (defined.containsKey(DeletionChunks.tableOf(bytes))) {
        DeletionChunks.install(bytes, table(DeletionChunks.tableOf(bytes)));
      }
    } else if (Section.op(bytes, 0) == PreviousWeights.CHUNK) {
      previous.install(chunk);
    } else if (defined.containsKey(Section.table(bytes, 0))) {
      load(bytes);
    }
  }

  /** For reading only; null unless a key of this table has reached this copy. */
  public @Nullable Table usedTable(int tableId) {
    return used.get(tableId);
  }

  public List<TableStats> stats() {
    List<TableStats> stats = new ArrayList<>();
    for (int id : defined.keySet()) {
      Table table = used.get(id);
      stats.add(
          table == null ? new TableStats(id, 0, 0, 0, 0, 0, 0, 0, SyncStep.NONE) : table.stats());
    }
    return stats;
  }

  /** A sum of hashes of each row's key, weights and optimizer state. Shards' sums add up. */
  public long digest(int tableId) {
    Table table = used.get(tableId);
    return table == null ? 0 : table.digest();
  }

  /** Whether writes should wait: a checkpoint's buffer is full, or an export holds them. */
  public boolean congested() {
    for (int i = 0; i < captures.size(); i++) {
      if (captures.get(i).congested()) {
        return true;
      }
    }
    return readers.holdsWrites();
  }

  /**
   * Takes a snapshot of these tables for a checkpoint. Where {@code baseMarks} came from this very
   * copy, it takes only what has changed since.
   */
  public Capture capture(List<Integer> tableIds, long baseStoreId, List<TableMark> baseMarks) {
    if (!defined.keySet().containsAll(tableIds)) {
      throw ErrorCode.RETRY.refusal("shard " + shard + " has other tables than the checkpoint");
    }
    Map<Integer, TableMark> bases = new HashMap<>();
    if (baseStoreId == storeId) {
      baseMarks.forEach(mark -> bases.put(mark.tableId(), mark));
    }
    Capture capture = new Capture(arena, shardCount, storeId);
    captures.add(capture);
    for (int id : tableIds) {
      Table table = used.get(id);
      if (table != null) {
        capture.add(table, bases.get(id));
      }
    }
    return capture;
  }

  @Override
  public void close() {
    captures.forEach(Capture::close);
    captures.removeIf(Capture::releaseIfOver);
    reservation.release();
    previous.clear();
    used.values().forEach(Table::close);
    used.clear();
    maintenanceOrder.clear();
    defined.clear();
  }

  private TableState stateOf(TableDef def) {
    Table table = used.get(def.id());
    return table == null ? TableState.unused(def) : table.state();
  }

  Table table(int id) {
    Table table = used.get(id);
    // Creating through computeIfAbsent keeps the JIT from inlining a table's creation into every
    // request.
    return table != null ? table : used.computeIfAbsent(id, this::create);
  }

  private Table create(int id) {
    TableDef def = defined.get(id);
    if (def == null) {
      throw ErrorCode.NOT_FOUND.refusal("no table has id " + id + "; it may have been dropped");
    }
    Table table = new Table(def, arena, shard, shardCount);
    table.beforeRemoval = entry -> previous.removing(table, entry);
    maintenanceOrder.add(table);
    return table;
  }

  /** Native memory is freed once its owner is unreachable, which raw addresses do not prevent. */
  @SuppressWarnings("ReachabilityFenceUsage") // Every caller is a finally block.
  private void finish(ByteBuffer in, Scratch scratch) {
    scratch.shrink();
    parser.forget();
    captures.removeIf(Capture::releaseIfOver);
    Reference.reachabilityFence(in);
    Reference.reachabilityFence(this);
  }

  /** Seconds are only ever subtracted from each other, so they may wrap. */
  public static int secondOf(long millis) {
    return (int) (millis / 1_000);
  }
}
