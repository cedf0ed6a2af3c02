package io.psnode.client.internal.table;

import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.client.Batch;
import io.psnode.client.Metric;
import io.psnode.client.Missing;
import io.psnode.client.Neighbors;
import io.psnode.client.Rows;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.transport.ServingCalls;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Base64;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** The {@link SparseTable}. */
final class SparseHandle extends TableHandle implements SparseTable {
  private static final long serialVersionUID = 1;

  SparseHandle(
      int restores,
      TableDef table,
      Supplier<TableClient> connector,
      Supplier<SerializedTable.Origin> origin) {
    super(restores, table, connector, origin);
  }

  @Override
  public int dim() {
    return definition().dim();
  }

  @Override
  void checkLength(int keys, int floats) {
    long needed = (long) keys * dim();
    if (floats != needed) {
      throw ErrorCode.INVALID.exception(
          "table '%s': %d keys of dim %d need %d floats, but the array has %d"
              .formatted(name(), keys, dim(), needed, floats));
    }
  }

  @Override
  public float[] pull(long[] keys, Missing missing) {
    float[] rows = roomFor(keys);
    Batch.create().pull(this, keys, rows, missing).run();
    return rows;
  }

  @Override
  public CompletableFuture<float[]> pullAsync(long[] keys) {
    float[] rows = roomFor(keys);
    return Batch.create().pull(this, keys, rows).runAsync().thenApply(done -> rows);
  }

  private float[] roomFor(long[] keys) {
    Limits.checkRange("the number of keys", keys.length, 0, Limits.MAX_DENSE_FLOATS / dim());
    return new float[keys.length * dim()];
  }

  @Override
  public Iterable<Rows> scan() {
    return () -> new TableScan(this);
  }

  @Override
  public Neighbors nearest(float[] vector, int k, Metric metric) {
    checkLength(1, vector.length);
    ByteBuffer bytes = ByteBuffer.allocate(Float.BYTES * dim()).order(ByteOrder.LITTLE_ENDIAN);
    bytes.asFloatBuffer().put(vector);
    String encoded = Base64.getEncoder().encodeToString(bytes.array());
    Deadline deadline = calls().deadline();
    try {
      return search(encoded, k, metric, deadline);
    } catch (PsException.RolledBack restored) {
      reopen(deadline);
      return search(encoded, k, metric, deadline);
    }
  }

  private Neighbors search(String vector, int k, Metric metric, Deadline deadline) {
    var request =
        new ServingCalls.Nearest(
            definition().id(), vector, k, metric.name().toLowerCase(Locale.ROOT));
    ServingCalls.Found found = client().nearest(request, deadline);
    return new Neighbors(found.ids(), found.scores());
  }
}
