package io.psnode.shards.store;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.rows.Records;
import io.psnode.shards.store.MemoryDecisions.Decision;
import io.psnode.shards.store.MemoryDecisions.Kind;
import io.psnode.shards.table.Table;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;

/**
 * One write, applied whole or not at all: first every section is checked, then memory is set aside
 * for the new keys, and only then does a row change. The usual path loops by index, as the JIT does
 * not always optimize an iterator away.
 */
final class Write {
  /** Evicting frees slots all over the index, so an overfull part of it may need several rounds. */
  private static final int EVICTION_ROUNDS = 4;

  private final Arena arena;
  private final List<ParsedSection> sections;
  private final Scratch scratch;
  private final OverflowedRows overflowed;
  private boolean backupsFull;

  /** Refuses the write if it is malformed. */
  Write(Arena arena, List<ParsedSection> sections, Scratch scratch, OverflowedRows overflowed) {
    this.overflowed = overflowed;
    overflowed.clear();
    this.arena = arena;
    this.sections = sections;
    this.scratch = scratch;
    validate(sections, scratch);
  }

  static void validate(List<ParsedSection> sections, Scratch scratch) {
    int keys = 0;
    for (int i = 0; i < sections.size(); i++) {
      ParsedSection section = sections.get(i);
      section.firstKey = keys;
      section.validateWrite(scratch);
      keys += section.count;
    }
  }

  void recall(Bookmarks bookmarks) {
    for (int i = 0; i < sections.size(); i++) {
      bookmarks.recall(sections.get(i), scratch);
    }
  }

  /**
   * Applies it as the primary, and returns what backups need to do the same.
   *
   * @param restoring a shortage may be a restore's doing, so the write is to be sent again later
   */
  byte[] decide(long nowMillis, boolean backupsFull, boolean restoring) {
    this.backupsFull = backupsFull;
    List<Decision> decisions = new ArrayList<>();
    if (!reserveAll(newRowsLimit())) {
      if (restoring) {
        releaseReserved();
        arena.countPostponedWrite();
        throw ErrorCode.RETRY.refusal("new rows are waiting for memory that a restore holds");
      }
      handleShortage(decisions);
    }
    applyAt(nowMillis);
    for (int i = 0; i < sections.size(); i++) {
      ParsedSection section = sections.get(i);
      Table table = section.table;
      if (table.isAtLimitWithStaleRow()) {
        // Otherwise the timing of the sweeper would decide whether live rows are evicted.
        int most = sections.stream().mapToInt(each -> each.count).sum() + 1;
        decisions.add(new Decision(Kind.EVICT_AFTER, table.def.id(), table.evictStale(most)));
      }
      MemoryDecisions.reviewLimit(table, decisions);
      if (table.surplusRows() > 0 && section.op != Section.DELETE) {
        // After max_rows was lowered, maintenance evicts the rest bit by bit.
        int count = (int) Math.min(table.surplusRows(), section.count + table.limit.margin());
        long[] evicted = table.evictOldest(count, hash -> false);
        decisions.add(new Decision(Kind.EVICT_AFTER, table.def.id(), evicted));
      }
    }
    return MemoryDecisions.encode(decisions);
  }

  /** Applies a section of a checkpoint or a snapshot, which involves no decision. */
  void load() {
    // A model that was saved at the limit must fit again, though its index is laid out anew.
    if (!reserveAll(arena.copiesLimit())) {
      releaseReserved();
      throw full(sections.get(0));
    }
    apply(0);
  }

  /** Applies it as a backup, which may use the whole budget. Later evictions are the caller's. */
  void repeat(long nowMillis, List<Decision> decisions, IntFunction<Table> tables) {
    boolean evicts = false;
    for (Decision decision : decisions) {
      evicts |= decision.kind() == Kind.EVICT_BEFORE;
      if (decision.kind() == Kind.QUOTA) {
        sections.get(decision.subject()).quota = (int) decision.values()[0];
      }
    }
    // Check for room before evicting, since a write cannot be refused once its evictions have
    // happened.
    if (evicts ? arena.used() >= arena.copiesLimit() : !reserveAsCopy()) {
      releaseReserved();
      throw ErrorCode.FULL.refusal(
          "no room for a copy of new rows: the server uses " + arena.describeUse());
    }
    for (Decision decision : decisions) {
      if (decision.kind() == Kind.EVICT_BEFORE) {
        tables.apply(decision.subject()).evict(decision.values());
      }
    }
    applyAt(nowMillis);
  }

  /** A replay has no limit, but lets an index get fuller where the first run had to. */
  private boolean reserveAsCopy() {
    long limit = arena.copiesLimit();
    return (limit == Arena.NO_LIMIT && reserveAll(arena.newRowsLimit())) || reserveAll(limit);
  }

  private long newRowsLimit() {
    return backupsFull ? 0 : arena.newRowsLimit();
  }

  private void applyAt(long nowMillis) {
    for (int i = 0; i < sections.size(); i++) {
      sections.get(i).table.beginWrite(nowMillis);
    }
    apply(RowStore.secondOf(nowMillis));
  }

  private void apply(int second) {
    for (int i = 0; i < sections.size(); i++) {
      ParsedSection section = sections.get(i);
      Updates.apply(section, second, scratch, overflowed);
    }
  }

  private boolean reserveAll(long limit) {
    startPlans();
    for (int i = 0; i < sections.size(); i++) {
      ParsedSection section = sections.get(i);
      int reserved = reserve(section, limit);
      if (reserved < Math.min(section.missing, section.quota)) {
        return false;
      }
    }
    return true;
  }

  private void startPlans() {
    for (int i = 0; i < sections.size(); i++) {
      ParsedSection section = sections.get(i);
      section.table.rows.startPlan();
      section.table.admission.blocks.startPlan();
    }
  }

  /** Sets memory aside for the section's absent keys, in order, and returns for how many. */
  private int reserve(ParsedSection section, long limit) {
    if (section.op == Section.DELETE) {
      return section.count;
    }
    Table table = section.table;
    if (section.op == Records.ROWS) {
      table.rows.index.presize(Records.expectedRows(section.in, section.at), limit);
    }
    section.find(scratch);
    boolean needsAdmission = table.requiresAdmission(section.op);
    int wanted = Math.min(section.missing, section.quota);
    int reserved = 0;
    for (int i = section.firstKey; reserved < wanted; i++) {
      if (scratch.entries[i] == 0) {
        long hash = scratch.hashes[i];
        boolean onlyCounted =
            needsAdmission
                && table.admission.pushesOf(hash) + 1 < table.def.lifeCycle().admitAfter();
        if (onlyCounted
            ? !table.admission.expect(hash, limit)
            : !table.mapOf(section.op).expect(hash, limit)) {
          break;
        }
        reserved++;
      }
    }
    return reserved;
  }

  /**
   * Applies each table's {@code when_full} policy. Tables that refuse go first, because an eviction
   * cannot be undone.
   */
  private void handleShortage(List<Decision> decisions) {
    startPlans();
    for (ParsedSection section : sections) {
      if (refuses(section) && reserve(section, newRowsLimit()) < section.missing) {
        releaseReserved();
        throw full(section);
      }
    }
    for (int number = 0; number < sections.size(); number++) {
      ParsedSection section = sections.get(number);
      if (!refuses(section)) {
        int reserved = reserveOrEvict(section, decisions);
        if (reserved < section.missing) {
          section.quota = reserved;
          decisions.add(new Decision(Kind.QUOTA, number, new long[] {reserved}));
        }
      }
    }
  }

  private int reserveOrEvict(ParsedSection section, List<Decision> decisions) {
    Table table = section.table;
    int reserved = reserve(section, newRowsLimit());
    boolean evicts = table.def.lifeCycle().whenFull().equals("evict");
    for (int round = 0; evicts && reserved < section.missing && round < EVICTION_ROUNDS; round++) {
      long others = table.rows.size() - (section.count - section.missing);
      int count = (int) Math.min(others, (long) (section.missing - reserved) << round);
      if (count == 0) {
        break;
      }
      scratch.collect(section.firstKey, section.firstKey + section.count);
      long[] evicted = table.evictOldest(count, scratch::collected);
      decisions.add(new Decision(Kind.EVICT_BEFORE, table.def.id(), evicted));
      table.rows.startPlan();
      table.admission.blocks.startPlan();
      reserved = reserve(section, newRowsLimit());
    }
    return reserved;
  }

  /** A refused write must not keep pages that a smaller one could use. */
  private void releaseReserved() {
    for (ParsedSection section : sections) {
      section.table.rows.pages.releaseEmptyPages();
      section.table.admission.blocks.pages.releaseEmptyPages();
    }
  }

  private static boolean isLoad(ParsedSection section) {
    return Records.isRecords(section.op);
  }

  private static boolean refuses(ParsedSection section) {
    return section.table.def.lifeCycle().whenFull().equals("refuse");
  }

  private Refusal full(ParsedSection section) {
    String remedy =
        isLoad(section) || section.table.def.dense()
            ? "Raise --memory, add a server, or drop a table"
            : "Existing rows can still be read and updated. Raise --memory, add a server, delete"
                + " rows, or set the table's when_full to skip or evict";
    String use =
        backupsFull
            ? "the server of a backup is at its memory budget, and this one uses "
            : "the server uses ";
    return ErrorCode.FULL.refusal(
        "no room for %d new rows of table %s: %s. %s"
            .formatted(
                section.missing, section.table.def.name(), use + arena.describeUse(), remedy));
  }
}
