package io.psnode.shards.shard;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.replica.Replicated;
import io.psnode.shards.snapshot.Snapshot;
import io.psnode.shards.store.RowStore;
import io.psnode.shards.table.SyncStep;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** All that the copies of a shard have in common: rows, and which writes and steps made them. */
final class ShardState implements Replicated {
  record AppliedStep(long number, ShardResult result) {}

  private static final Gson GSON = new Gson();

  private final Arena arena;
  private final int shard;
  private final int shardCount;
  private RowStore rows;
  private WriteRecords writes = new WriteRecords();

  /** The last step applied, by sync group. */
  private final Map<Integer, AppliedStep> steps = new TreeMap<>();

  private boolean recordsInstalled;

  ShardState(Arena arena, int shard, int shardCount) {
    this.arena = arena;
    this.shard = shard;
    this.shardCount = shardCount;
    this.rows = new RowStore(arena, shard, shardCount);
  }

  RowStore rows() {
    return rows;
  }

  WriteRecords writes() {
    return writes;
  }

  Map<Integer, AppliedStep> steps() {
    return steps;
  }

  long nextStep(GroupDef group) {
    AppliedStep last = steps.get(group.id());
    return last == null ? group.firstStep() : last.number() + 1;
  }

  /** The answer to a piece of a step that has been applied. */
  ShardResult resultOfStep(int group, long step) {
    AppliedStep last = steps.get(group);
    return last != null && last.number() == step ? last.result() : ShardResult.DONE;
  }

  static ReplicatedOperation defining(TableDef table) {
    return ReplicatedOperation.of(
        ReplicatedOperation.Kind.DEFINE, table.id(), GSON.toJson(table).getBytes(UTF_8));
  }

  static ReplicatedOperation renumbering(int formerId, TableDef table) {
    return ReplicatedOperation.of(
        ReplicatedOperation.Kind.RENUMBER, formerId, GSON.toJson(table).getBytes(UTF_8));
  }

  private static TableDef tableOf(ReplicatedOperation operation) {
    return GSON.fromJson(new String(operation.decisions(), UTF_8), TableDef.class);
  }

  @Override
  public void beyondBudget(Runnable replay) {
    arena.overcommitDuring(replay);
  }

  @Override
  public void apply(byte[] encoded) {
    apply(ReplicatedOperation.decode(encoded));
  }

  void apply(ReplicatedOperation operation) {
    ByteBuffer sections = operation.sections();
    switch (operation.kind()) {
      case LOAD -> rows.load(sections);
      case WRITE, STEP -> {
        if (operation.result().applied()) {
          replay(operation);
          if (operation.kind() == ReplicatedOperation.Kind.STEP) {
            SyncStep step = new SyncStep((int) operation.subject(), operation.number());
            rows.noteSyncStep(sections, 0, sections.limit(), step);
          }
        }
        remember(
            operation.kind(),
            operation.subject(),
            operation.number(),
            operation.floor(),
            operation.result(),
            operation.nowMillis());
      }
      case MAINTAIN -> rows.replayMaintenance(operation.decisions());
      case DEFINE -> rows.define(tableOf(operation));
      case RENUMBER -> rows.renumber((int) operation.subject(), tableOf(operation));
      case DROP -> rows.drop((int) operation.subject());
      case FORGET_GROUP -> {
        rows.previous().forget((int) operation.subject());
        if (operation.floor() != ReplicatedOperation.PREVIOUS_WEIGHTS) {
          steps.remove((int) operation.subject());
        }
      }
    }
  }

  private void replay(ReplicatedOperation write) {
    ByteBuffer in = write.sections();
    if (!ReplicatedOperation.keepsPreviousWeights(write.kind(), write.floor())) {
      rows.replay(in, 0, in.limit(), write.nowMillis(), write.decisions());
      return;
    }
    rows.previous()
        .keepDuring(
            (int) write.subject(),
            write.number(),
            in,
            0,
            in.limit(),
            () -> {
              rows.replay(in, 0, in.limit(), write.nowMillis(), write.decisions());
              return true;
            });
  }

  /** Records an outcome, so that a repeat gets the same answer on any copy. */
  void remember(
      ReplicatedOperation.Kind kind,
      long subject,
      long number,
      long floor,
      ShardResult result,
      long nowMillis) {
    if (kind == ReplicatedOperation.Kind.WRITE) {
      writes.record(subject, number, floor, result, nowMillis);
    } else if (kind == ReplicatedOperation.Kind.STEP) {
      steps.put((int) subject, new AppliedStep(number, result));
    }
  }

  /**
   * The first chunk holds the records of writes and steps; the rest come from the {@link RowStore}.
   */
  @Override
  public Snapshot snapshot() {
    Snapshot ofRows = rows.snapshot();
    List<byte[]> unsent = new ArrayList<>(List.of(records()));
    unsent.addAll(rows.previous().chunks());
    return new Snapshot() {
      @Override
      public byte @Nullable [] next() {
        return ofRows.next();
      }

      @Override
      public List<byte[]> drainPreserved() {
        List<byte[]> chunks = new ArrayList<>(unsent);
        unsent.clear();
        chunks.addAll(ofRows.drainPreserved());
        return chunks;
      }

      @Override
      public void recycle(byte[] chunk) {
        ofRows.recycle(chunk);
      }

      @Override
      public void close() {
        ofRows.close();
      }
    };
  }

  @Override
  public void install(byte[] chunk) {
    if (recordsInstalled) {
      rows.install(chunk);
      return;
    }
    try (DataInputStream in = new DataInputStream(new ByteArrayInputStream(chunk))) {
      writes.readFrom(in);
      for (int left = in.readInt(); left > 0; left--) {
        steps.put(in.readInt(), new AppliedStep(in.readLong(), ShardResult.readFrom(in)));
      }
    } catch (IOException truncated) {
      throw new UncheckedIOException(truncated);
    }
    recordsInstalled = true;
  }

  byte[] records() {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (DataOutputStream out = new DataOutputStream(bytes)) {
      writes.writeTo(out);
      out.writeInt(steps.size());
      for (Map.Entry<Integer, AppliedStep> group : steps.entrySet()) {
        out.writeInt(group.getKey());
        out.writeLong(group.getValue().number());
        group.getValue().result().writeTo(out);
      }
    } catch (IOException impossible) {
      throw new UncheckedIOException(impossible);
    }
    return bytes.toByteArray();
  }

  @Override
  public void clear() {
    rows.close();
    rows = new RowStore(arena, shard, shardCount);
    writes = new WriteRecords();
    steps.clear();
    recordsInstalled = false;
  }

  @Override
  public boolean full() {
    return arena.nearlyFull();
  }
}
