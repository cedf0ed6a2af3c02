package io.psnode.shards.store;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Section;
import io.psnode.shards.index.Entry;
import io.psnode.shards.index.Hashes;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.rows.Records;
import io.psnode.shards.store.KeptRows.TableSteps;
import io.psnode.shards.table.Table;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What the last step of each strict sync group overwrote in one copy of a shard. A rank that dies
 * in mid-push has reached only some shards. Its replacement repeats that step, and must pull the
 * same rows from the shards that are a step ahead as from the others.
 *
 * <p>Kept are the rows that the step named, present or not, those that it evicted, and those that
 * expired by it. That follows from the operations alone, so every copy keeps the same.
 */
public final class PreviousWeights {
  /** The operation in the header of a snapshot's chunk of kept rows. */
  static final int CHUNK = 120;

  /** Far more than a step can name. Only a step that expires most of a large table reaches it. */
  private static final int MAX_BYTES = 1 << 30;

  private static final int CHUNK_GROUP = Section.WIDTH;
  private static final int CHUNK_TOTAL_BYTES = Section.COUNT;

  /** The step that is being applied, which may yet be refused. */
  private record Recording(Map<Integer, Long> stepsBefore, ByteArrayOutputStream removed) {}

  private final Arena arena;
  private final RowStore rows;
  private final Map<Integer, KeptRows> byGroup = new TreeMap<>();
  private @Nullable Recording recording;

  PreviousWeights(Arena arena, RowStore rows) {
    this.arena = arena;
    this.rows = rows;
  }

  /** Runs {@code write}, which applies these sections, and keeps their rows unless it throws. */
  public <T> T keepDuring(
      int group, long step, ByteBuffer in, int from, int to, Supplier<T> write) {
    Recording open = new Recording(new HashMap<>(), new ByteArrayOutputStream());
    ByteBuffer named = pullNamedRows(in, from, to, open.stepsBefore());
    T result;
    recording = open;
    try {
      result = write.get();
    } finally {
      recording = null;
    }
    for (int at = 0; at < named.limit(); at += KeptRows.blockBytes(named, at)) {
      KeptRows.putStepAfter(named, at, rows.table(Section.table(named, at)).step);
    }
    KeptRows kept = byGroup.computeIfAbsent(group, id -> new KeptRows(arena));
    kept.reset(step, named.limit() + open.removed().size());
    kept.append(Records.unwrap(named), 0);
    kept.append(open.removed().toByteArray(), 0);
    return result;
  }

  private ByteBuffer pullNamedRows(ByteBuffer in, int from, int to, Map<Integer, Long> steps) {
    int bytes = 0;
    for (int at = from; at < to; at += (int) Section.requestBytes(in, at)) {
      bytes += KeptRows.blockBytes(in, at);
    }
    ByteBuffer blocks = Records.wrap(new byte[bytes]);
    for (int at = from, block = 0; at < to; at += (int) Section.requestBytes(in, at)) {
      int table = Section.table(in, at);
      int count = Section.count(in, at);
      long before = rows.table(table).step;
      steps.put(table, before);
      KeptRows.putHeader(blocks, block, table, count, Section.width(in, at), before);
      blocks.put(block + Records.keyAt(0), in, at + Records.keyAt(0), Long.BYTES * count);
      int answerAt = block + Records.keyAt(count);
      rows.read(blocks, block, answerAt, blocks, answerAt);
      block += KeptRows.blockBytes(in, at);
    }
    return blocks;
  }

  /** The row of this index entry is about to be removed. */
  void removing(Table table, long entry) {
    if (recording == null && byGroup.isEmpty()) {
      return;
    }
    int id = table.def.id();
    long row = table.rows.address(entry);
    if (recording != null && recording.removed().size() <= MAX_BYTES) {
      Long before = recording.stepsBefore().get(id);
      if (before != null && !table.isStaleAt(row, before)) {
        recording.removed().writeBytes(blockOf(table, entry));
      }
    }
    for (KeptRows kept : byGroup.values()) {
      // Rows that expire are swept up some time after the step that made them count as absent.
      TableSteps steps = kept.tables().get(id);
      if (steps != null
          && kept.length() <= MAX_BYTES
          && table.isStaleAt(row, steps.after())
          && !table.isStaleAt(row, steps.before())) {
        kept.append(blockOf(table, entry), 0);
      }
    }
  }

  private static byte[] blockOf(Table table, long entry) {
    int width = table.def.dim();
    byte[] block = new byte[KeptRows.blockBytes(1, width)];
    ByteBuffer bytes = Records.wrap(block);
    KeptRows.putHeader(bytes, 0, table.def.id(), 1, width, 0);
    bytes.putLong(Records.keyAt(0), Hashes.keyOf(Entry.hash(entry)));
    long weightsAt = Memory.BYTES + Records.keyAt(1);
    table.layout.readWeights(null, table.rows.address(entry), block, weightsAt);
    block[block.length - Long.BYTES] = 1; // The row was there.
    return block;
  }

  public boolean holds(int group) {
    return byGroup.containsKey(group);
  }

  /** Whether the rows from before that step of the group are kept. */
  public boolean holds(int group, long step) {
    KeptRows kept = byGroup.isEmpty() ? null : byGroup.get(group);
    return kept != null && kept.step == step;
  }

  /**
   * Like {@link RowStore#read}, but pulls see the rows as they were before the group's last step.
   */
  public void read(int group, ByteBuffer in, int from, int to, ByteBuffer out, int outAt) {
    KeptRows kept = Objects.requireNonNull(byGroup.get(group));
    if (kept.length() > MAX_BYTES && from < to) {
      throw ErrorCode.FAILED.refusal(
          "step " + kept.step + " removed too many rows to be repeated; restore a checkpoint");
    }
    for (int at = from, answerAt = outAt; at < to; ) {
      int end = at + (int) Section.requestBytes(in, at);
      TableSteps steps =
          Section.op(in, at) == Section.PULL ? kept.tables().get(Section.table(in, at)) : null;
      if (steps == null) {
        rows.read(in, at, end, out, answerAt);
      } else {
        // Rows that the step did not name may have expired by it, and still be there.
        Table table = rows.table(Section.table(in, at));
        long now = table.step;
        table.step = now == steps.after() ? steps.before() : now;
        try {
          rows.read(in, at, end, out, answerAt);
        } finally {
          table.step = now;
        }
        kept.overwrite(in, at, out, answerAt);
      }
      answerAt += (int) Section.replyBytes(in, at);
      at = end;
    }
  }

  public void forget(int group) {
    KeptRows kept = byGroup.remove(group);
    if (kept != null) {
      kept.free();
    }
  }

  /** A step cannot be repeated once one of its tables is gone. */
  void forgetStepsOf(int tableId) {
    for (Map.Entry<Integer, KeptRows> group : new TreeMap<>(byGroup).entrySet()) {
      if (group.getValue().tables().containsKey(tableId)) {
        forget(group.getKey());
      }
    }
  }

  void clear() {
    List.copyOf(byGroup.keySet()).forEach(this::forget);
  }

  /**
   * All that is kept, for a snapshot. A chunk's header names no table, so a release that does not
   * know such chunks skips them.
   */
  public List<byte[]> chunks() {
    List<byte[]> chunks = new ArrayList<>();
    byGroup.forEach(
        (group, kept) -> {
          ByteBuffer contents = kept.contents();
          do {
            int count = Math.min(Records.CHUNK_BYTES, contents.remaining());
            byte[] chunk = new byte[Section.HEADER_BYTES + count];
            Section.putHeader(
                Records.wrap(chunk), 0, -1, CHUNK, 0, 0, kept.length(), group, 0, kept.step);
            contents.get(chunk, Section.HEADER_BYTES, count);
            chunks.add(chunk);
          } while (contents.hasRemaining());
        });
    return chunks;
  }

  void install(byte[] chunk) {
    ByteBuffer header = Records.wrap(chunk);
    KeptRows kept = byGroup.get(header.getInt(CHUNK_GROUP));
    if (kept == null) {
      kept = new KeptRows(arena);
      kept.reset(Section.step(header, 0), header.getInt(CHUNK_TOTAL_BYTES));
      byGroup.put(header.getInt(CHUNK_GROUP), kept);
    }
    kept.append(chunk, Section.HEADER_BYTES);
  }

  /** 0 while nothing is kept. */
  public long fingerprint() {
    return byGroup.values().stream()
        .mapToLong(kept -> kept.step + kept.contents().hashCode())
        .sum();
  }
}
