package io.psnode.shards.changes;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.api.internal.changes.PageRequest;
import io.psnode.shards.table.Table;
import io.psnode.shards.table.WriteJournal;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.LongStream;

/**
 * Answers the change streams and the exports of one copy of a shard, and bounds what they cost it.
 * Nothing here is replicated, and everything lapses when its reader falls silent. Times are in
 * ticks of the shard's clock, five to a second.
 *
 * <p>An export opens a snapshot in every shard, and each holds its writes back until the export
 * resumes them, a round trip later. If no shard has changed in between, there was an instant at
 * which all of them looked like their snapshots.
 */
public final class TableReaders {
  /** For all shards of a server together: 32 MiB. */
  private static final long JOURNAL_HASHES = 4 << 20;

  private static final int JOURNAL_IDLE_TICKS = 300;
  private static final int MAX_EXPORTS = 16;
  private static final int EXPORT_IDLE_TICKS = 3_000;

  /** Writes wait for an export whose buffer is full only if it has read a page this recently. */
  private static final int EXPORT_STALL_TICKS = 10;

  private static final int HOLD_TICKS = 3;

  /** After an export has held writes for all of that time, none may for this long. */
  private static final int HOLD_BAN_TICKS = 10;

  private final long journalHashes;
  private final long exportBytes;
  private final List<Table> followed = new ArrayList<>();
  private final Map<Long, ExportSnapshot> exports = new HashMap<>();
  private final Set<Long> holders = new HashSet<>();
  private int heldTicks;
  private int bannedTicks;

  /** {@code heapBytes} is the size of the server's heap, of which exports may use an eighth. */
  public TableReaders(int shardCount, long heapBytes) {
    this.journalHashes = JOURNAL_HASHES / shardCount;
    this.exportBytes = heapBytes / 8 / shardCount;
  }

  /** Answers the section at {@code at}, whose reply is known to fit {@code out}. */
  public void answer(Table table, ByteBuffer in, int at, ByteBuffer out, int outAt) {
    if (Section.element(in, at) != Section.FLOAT32) {
      throw ErrorCode.INVALID.refusal("changes and exports are read as float32");
    }
    PageWriter page = new PageWriter(table, Section.count(in, at), out, outAt);
    if (Section.op(in, at) == Section.CHANGES) {
      follow(table);
      new ChangePass(table, in, at, page).answer();
      return;
    }
    long id = PageRequest.word(in, at, 0);
    long request = PageRequest.word(in, at, 1);
    if (request == PageRequest.OPEN) {
      open(id, table, PageRequest.word(in, at, 2) - 1, page);
    } else {
      goOn(id, table, request, page);
    }
  }

  private void follow(Table table) {
    if (table.journal == null) {
      table.journal = new WriteJournal(table.rows.tick);
      table.journal.limitTo(journalHashes / (followed.size() + 1));
      followed.add(table);
    }
    table.journal.idleTicks = 0;
  }

  private void open(long id, Table table, long after, PageWriter page) {
    end(id);
    if (after >= 0 && (after > table.rows.tick || !ChangePass.canTellChanges(table, after))) {
      page.finish(ChangePage.RESTART, 0);
      return;
    }
    if (exports.size() == MAX_EXPORTS) {
      end(
          exports.entrySet().stream()
              .max(Comparator.comparingInt(export -> export.getValue().idleTicks))
              .orElseThrow()
              .getKey());
    }
    LongStream deleted =
        after < 0 ? LongStream.empty() : Objects.requireNonNull(table.deletions.since(after));
    ExportSnapshot export = new ExportSnapshot(table, after, deleted);
    export.nextRequest = PageRequest.RESUME;
    exports.put(id, export);
    if (bannedTicks == 0) {
      heldTicks = holders.isEmpty() ? 0 : heldTicks;
      holders.add(id);
    }
    page.finish(0, 0, export.tick, table.lastSyncStep.group());
  }

  private void goOn(long id, Table table, long request, PageWriter page) {
    ExportSnapshot export = exports.get(id);
    holders.remove(id);
    if (export == null
        || export.abandoned
        || export.table != table
        || export.nextRequest != request
        || (request == PageRequest.RESUME && table.rows.tick != export.tick)) {
      end(id);
      page.finish(ChangePage.RESTART, 0);
      return;
    }
    export.nextRequest++;
    export.idleTicks = 0;
    if (request == PageRequest.RESUME) {
      page.finish(0, export.firstRoom(), export.tick);
    } else if (export.fill(page)) {
      end(id);
    }
  }

  /** Returns whether this export was holding writes back. */
  public boolean release(long id) {
    return holders.remove(id);
  }

  /** Whether writes should wait: an export is being opened, or its reader must catch up. */
  public boolean holdsWrites() {
    if (exports.isEmpty()) {
      return false;
    }
    if (exportsAreFull()) {
      endIdleExports(EXPORT_STALL_TICKS);
    }
    return !holders.isEmpty() || exportsAreFull();
  }

  private boolean exportsAreFull() {
    long bytes = 0;
    for (ExportSnapshot export : exports.values()) {
      bytes += export.bytes();
    }
    return bytes > exportBytes;
  }

  public void tick() {
    bannedTicks = Math.max(0, bannedTicks - 1);
    if (!holders.isEmpty() && ++heldTicks >= HOLD_TICKS) {
      holders.clear();
      bannedTicks = HOLD_BAN_TICKS;
    }
    if (!exports.isEmpty()) {
      exports.values().forEach(export -> export.idleTicks++);
      endIdleExports(EXPORT_IDLE_TICKS);
    }
    for (Table table : followed) {
      if (table.journal != null && ++table.journal.idleTicks > JOURNAL_IDLE_TICKS) {
        table.journal = null;
      } else if (table.journal != null) {
        table.journal.limitTo(journalHashes / followed.size());
      }
    }
    followed.removeIf(table -> table.journal == null);
  }

  /** The copy is no longer the primary. */
  public void endExports() {
    endIdleExports(0);
  }

  private void endIdleExports(int ticks) {
    for (var export : List.copyOf(exports.entrySet())) {
      if (export.getValue().idleTicks >= ticks || export.getValue().abandoned) {
        end(export.getKey());
      }
    }
  }

  private void end(long id) {
    ExportSnapshot export = exports.remove(id);
    if (export != null) {
      export.close();
    }
    holders.remove(id);
  }
}
