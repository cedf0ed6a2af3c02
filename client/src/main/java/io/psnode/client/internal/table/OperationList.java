package io.psnode.client.internal.table;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Section;
import io.psnode.client.Batch;
import io.psnode.client.DenseTensor;
import io.psnode.client.Missing;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.rows.RowCall;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.client.internal.rows.StepContext;
import io.psnode.client.internal.rows.TableOperation;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The {@link Batch}. It checks lengths as operations are added, and values when it runs. */
public final class OperationList implements Batch {

  private static final float[] NO_VALUES = {};

  private final List<TableOperation> operations = new ArrayList<>(2);
  private int pushFlags;
  private double lr;
  private long step;

  public static List<TableOperation> operationsOf(Batch batch) {
    return List.copyOf(((OperationList) batch).operations);
  }

  @Override
  public Batch lr(double lr) {
    if (!(lr >= 0 && lr <= Float.MAX_VALUE)) {
      throw ErrorCode.INVALID.exception("lr is " + lr + "; it must be finite, and 0 or more");
    }
    this.pushFlags = Section.HAS_RATE;
    this.lr = lr;
    return this;
  }

  @Override
  public Batch step(long step) {
    Limits.checkRange("step", step, 1, Long.MAX_VALUE);
    this.step = step;
    return this;
  }

  @Override
  public Batch push(SparseTable table, long[] keys, float[] gradients) {
    return write((TableHandle) table, Section.PUSH, keys, gradients);
  }

  @Override
  public Batch push(DenseTensor tensor, float[] gradient) {
    return write((TableHandle) tensor, Section.PUSH, blocksOf(tensor), gradient);
  }

  @Override
  public Batch assign(SparseTable table, long[] keys, float[] values) {
    return write((TableHandle) table, Section.ASSIGN, keys, values);
  }

  @Override
  public Batch assign(DenseTensor tensor, float[] values) {
    return write((TableHandle) tensor, Section.ASSIGN, blocksOf(tensor), values);
  }

  @Override
  public Batch add(SparseTable table, long[] keys, float[] deltas) {
    return write((TableHandle) table, Section.ADD, keys, deltas);
  }

  @Override
  public Batch add(DenseTensor tensor, float[] deltas) {
    return write((TableHandle) tensor, Section.ADD, blocksOf(tensor), deltas);
  }

  @Override
  public Batch delete(SparseTable table, long[] keys) {
    return write((TableHandle) table, Section.DELETE, keys, NO_VALUES);
  }

  @Override
  public Batch pull(SparseTable table, long[] keys, float[] into) {
    return read((TableHandle) table, keys, into, Missing.INITIAL, null);
  }

  @Override
  public Batch pull(SparseTable table, long[] keys, float[] into, Missing missing) {
    return read((TableHandle) table, keys, into, missing, null);
  }

  @Override
  public Batch pull(
      SparseTable table, long[] keys, float[] into, Missing missing, boolean[] found) {
    if (found.length != keys.length) {
      throw ErrorCode.INVALID.exception(
          "table '%s': found has %d places for %d keys"
              .formatted(table.name(), found.length, keys.length));
    }
    return read((TableHandle) table, keys, into, missing, found);
  }

  @Override
  public Batch pull(DenseTensor tensor, float[] into) {
    return read((TableHandle) tensor, blocksOf(tensor), into, Missing.INITIAL, null);
  }

  private static long[] blocksOf(DenseTensor tensor) {
    return ((DenseHandle) tensor).blocks();
  }

  private Batch write(TableHandle table, int op, long[] keys, float[] values) {
    if (!operations.isEmpty() && operations.get(operations.size() - 1).isRead()) {
      throw ErrorCode.INVALID.exception(
          "a batch takes its writes first and its pulls after them; use two batches");
    }
    return append(
        table,
        op == Section.PUSH
            ? new TableOperation(table, op, pushFlags, keys, values, null, lr, step)
            : new TableOperation(table, op, 0, keys, values, null, 0, 0));
  }

  private Batch read(
      TableHandle table, long[] keys, float[] into, Missing missing, boolean @Nullable [] found) {
    int flags =
        (missing == Missing.ZEROS ? Section.MISSING_AS_ZEROS : 0)
            | (found == null ? 0 : Section.WANT_FOUND);
    return append(table, new TableOperation(table, Section.PULL, flags, keys, into, found, 0, 0));
  }

  private Batch append(TableHandle table, TableOperation operation) {
    Limits.checkRange("the number of keys", operation.keys().length, 0, TableOperation.MAX_KEYS);
    if (operation.op() != Section.DELETE) {
      table.checkLength(operation.keys().length, operation.values().length);
    }
    operations.add(operation);
    return this;
  }

  @Override
  public void run() {
    if (!operations.isEmpty()) {
      RowClient calls = operations.get(0).table().calls();
      calls.run(operations, StepContext.NO_GROUP, calls.deadline()).throwIfOverflowed();
    }
  }

  @Override
  public CompletableFuture<Void> runAsync() {
    if (operations.isEmpty()) {
      return CompletableFuture.allOf();
    }
    RowClient calls = operations.get(0).table().calls();
    return calls
        .submit(List.copyOf(operations), StepContext.NO_GROUP, calls.deadline())
        .thenAccept(RowCall::throwIfOverflowed);
  }
}
