package io.psnode.shards.changes;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.api.internal.changes.PageRequest;
import io.psnode.shards.index.Entry;
import io.psnode.shards.index.Hashes;
import io.psnode.shards.index.IndexWalk;
import io.psnode.shards.index.RowIndex;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.rows.RowMap;
import io.psnode.shards.table.Table;
import java.nio.ByteBuffer;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Answers one page of a change stream. A pass covers the ticks {@code (after, upTo]}: first the
 * keys deleted in them that are still absent, then the rows written in them, by ranges of hashes
 * and as they are now. Whatever changes after {@code upTo} is in the next pass.
 *
 * <p>The request holds the whole position, and ticks, stamps and the order of deletions are the
 * same on every copy. So any primary can go on with a pass, and no shard keeps anything for a
 * reader.
 */
final class ChangePass {
  /** Bounds the time of one page to about a third of a millisecond when few rows qualify. */
  static final int MAX_VISITS = 1 << 17;

  /** The room to start with, where only a walk over the index could tell how many rows changed. */
  static final int GUESSED_ROWS = 512;

  private static final int MAX_COUNTED_HASHES = 1 << 15;

  /** In place of a tick: as {@code after}, a snapshot; as {@code upTo}, a pass that is not open. */
  private static final long NONE = -1;

  private final Table table;
  private final RowIndex index;
  private final PageWriter page;
  private final long after;
  private long upTo;
  private long deletionsDone;

  /** The rows before it are done: a hash, or a block's number in a dense tensor's snapshot. */
  private long next;

  private boolean ended;
  private long expected;

  ChangePass(Table table, ByteBuffer in, int at, PageWriter page) {
    this.table = table;
    this.index = table.rows.index;
    this.page = page;
    this.after = PageRequest.word(in, at, 0) - 1;
    this.upTo = PageRequest.word(in, at, 1) - 1;
    this.deletionsDone = PageRequest.word(in, at, 2);
    this.next = PageRequest.word(in, at, 3);
  }

  /** Whether stamps and deletions still tell what has changed after this tick. */
  static boolean canTellChanges(Table table, long after) {
    return table.deletions.knownAfter(after) && table.rows.tick - after < RowMap.MAX_AGE;
  }

  void answer() {
    if (upTo == NONE) {
      upTo = table.rows.tick;
      deletionsDone = 0;
      next = listsBlocks() ? 0 : index.firstHash();
    }
    validate();
    if (after != NONE && !canTellChanges(table, after)) {
      page.finish(ChangePage.RESTART, 0);
      return;
    }
    long deletionsLeft = after == NONE ? 0 : addDeletions();
    if (after == upTo) {
      ended = true;
    } else {
      addRows(deletionsLeft > 0 ? 0 : page.roomForRows());
    }
    if (ended && deletionsLeft == 0) {
      int expiring = mayLackExpiries() ? ChangePage.EXPIRING : 0;
      page.finish(ChangePage.ENDED | expiring, 0, upTo + 1);
    } else {
      long room = Math.max(1, expected + page.rowsFor(deletionsLeft));
      page.finish(0, room, after + 1, upTo + 1, deletionsDone, next);
    }
  }

  /**
   * Whether rows may have expired by steps that are not removed yet, or were only after the pass.
   */
  private boolean mayLackExpiries() {
    return table.def.lifeCycle().expireAfterSteps() > 0
        && (table.sweeper.mayHoldStaleRows(table)
            || !table.deletions.knownAfter(upTo)
            || table.deletions.count(upTo, table.rows.tick) > 0);
  }

  private void validate() {
    if (Math.max(after, upTo) > table.rows.tick) {
      // Readers see only committed ticks, so this is a deposed primary that does not know it yet.
      throw ErrorCode.RETRY.refusal("the cursor is ahead of this copy of " + table.def.name());
    }
    boolean inShard = listsBlocks() ? next >= 0 : index.covers(next);
    if (after < NONE || upTo < Math.max(after, 0) || deletionsDone < 0 || !inShard) {
      throw ErrorCode.INVALID.refusal("table " + table.def.name() + ": no page gave this position");
    }
  }

  /** A block that was never written has its initial values, which a snapshot must include. */
  private boolean listsBlocks() {
    return after == NONE && table.denseBlocks > 0;
  }

  /** Returns how many are left for later pages. */
  private long addDeletions() {
    long left = Math.max(0, table.deletions.count(after, upTo) - deletionsDone);
    int count = (int) Math.min(left, page.roomForDeleted());
    if (count > 0) {
      DistinctHashes keys = new DistinctHashes(count);
      for (long key : table.deletions.list(after, deletionsDone, count)) {
        keys.add(Keys.hash(key));
      }
      long[] entries = find(keys);
      for (int i = 0; i < keys.size; i++) {
        if (entries[i] == 0) {
          page.addDeleted(Hashes.keyOf(keys.hashes[i]));
        }
      }
      deletionsDone += count;
    }
    return left - count;
  }

  private void addRows(int room) {
    List<long[]> writes = table.journal == null ? null : table.journal.between(after, upTo);
    if (listsBlocks()) {
      addBlocks(room);
    } else if (writes != null) {
      addFromJournal(writes, room);
    } else {
      addFromIndex(room);
    }
  }

  private void addBlocks(int room) {
    long[] hashes = new long[room];
    long[] addresses = new long[room];
    int count = 0;
    for (int visits = 0; next < table.denseBlocks && visits < MAX_VISITS; visits++, next++) {
      long hash = Keys.hash(next);
      if (index.covers(hash)) {
        if (count == room) {
          break;
        }
        long entry = index.find(hash);
        hashes[count] = hash;
        addresses[count++] = entry == 0 ? 0 : table.rows.address(entry);
      }
    }
    page.addRows(hashes, addresses, count);
    ended = next >= table.denseBlocks;
    expected = 2L * count + 2;
  }

  private void addFromJournal(List<long[]> writes, int room) {
    long total = writes.stream().mapToLong(hashes -> hashes.length).sum();
    if (room == 0) {
      DistinctHashes all =
          total > MAX_COUNTED_HASHES ? null : collect(writes, index.lastHash() - next, (int) total);
      expected = all == null ? total : all.size;
      ended = expected == 0;
      return;
    }
    // Hashes are spread evenly, so half the range has about half the rows.
    long span = index.lastHash() - next;
    DistinctHashes written;
    while ((written = collect(writes, span, room)) == null) {
      span >>>= 1;
    }
    long[] entries = find(written);
    int count = 0;
    for (int i = 0; i < written.size; i++) {
      if (entries[i] != 0) {
        written.hashes[count] = written.hashes[i];
        entries[count++] = table.rows.address(entries[i]);
      }
    }
    page.addRows(written.hashes, entries, count);
    ended = next + span == index.lastHash();
    next += span + 1;
    expected = room;
  }

  /**
   * The hashes from {@code next} to {@code next + span}; null if they are more than {@code max}.
   */
  private @Nullable DistinctHashes collect(List<long[]> writes, long span, int max) {
    DistinctHashes distinct = new DistinctHashes(max);
    for (long[] hashes : writes) {
      for (long hash : hashes) {
        if (Long.compareUnsigned(hash - next, span) <= 0 && !distinct.add(hash)) {
          return null;
        }
      }
    }
    return distinct;
  }

  /** Rows that are newer than the pass count too, or one that is always rewritten would never. */
  private void addFromIndex(int room) {
    long size = table.rows.size();
    if (room == 0) {
      expected = after == NONE || table.denseBlocks > 0 ? size : Math.min(size, GUESSED_ROWS);
      ended = size == 0;
      return;
    }
    long ageLimit = after == NONE ? Long.MAX_VALUE : table.rows.tick - after;
    long[] hashes = new long[room];
    long[] addresses = new long[room];
    int count = 0;
    IndexWalk walk = new IndexWalk(index, next);
    for (int visits = 0; visits < MAX_VISITS && !walk.ended(); ) {
      int listed = walk.next();
      visits += listed;
      for (int i = 0; i < listed; i++) {
        long entry = walk.entries[i];
        if (table.rows.age(entry) >= ageLimit) {
          continue;
        } else if (count == room) {
          page.addRows(hashes, addresses, count);
          next = Entry.hash(entry);
          expected = Math.min(size, 4L * room);
          return;
        }
        hashes[count] = Entry.hash(entry);
        addresses[count++] = table.rows.address(entry);
      }
    }
    page.addRows(hashes, addresses, count);
    ended = walk.ended();
    next = walk.nextHash();
    expected = count + count / 4L + 16;
  }

  /** The entry of each hash, or 0. */
  private long[] find(DistinctHashes wanted) {
    Scratch scratch = Scratch.get();
    long[] entries = new long[wanted.size];
    for (int first = 0; first < wanted.size; first += Scratch.SEARCH_KEYS) {
      int count = Math.min(Scratch.SEARCH_KEYS, wanted.size - first);
      System.arraycopy(wanted.hashes, first, scratch.hashes, 0, count);
      index.findAll(scratch, 0, count);
      System.arraycopy(scratch.entries, 0, entries, first, count);
    }
    return entries;
  }
}
