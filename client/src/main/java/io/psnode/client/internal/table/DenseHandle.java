package io.psnode.client.internal.table;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.client.DenseTensor;
import java.util.function.Supplier;
import java.util.stream.LongStream;

/** The {@link DenseTensor}: a table whose keys are the numbers of its blocks. */
final class DenseHandle extends TableHandle implements DenseTensor {
  private static final long serialVersionUID = 1;

  private final transient int size;
  private final transient long[] blocks;

  DenseHandle(
      int restores,
      TableDef table,
      Supplier<TableClient> connector,
      Supplier<SerializedTable.Origin> origin) {
    super(restores, table, connector, origin);
    size = (int) Limits.denseFloats(table.shape());
    blocks = LongStream.range(0, (size + table.dim() - 1L) / table.dim()).toArray();
  }

  @Override
  public int size() {
    return size;
  }

  long[] blocks() {
    return blocks;
  }

  @Override
  void checkLength(int keys, int floats) {
    if (floats != size) {
      throw ErrorCode.INVALID.exception(
          "tensor '%s' of shape %s has %d floats, but the array has %d"
              .formatted(name(), definition().shape(), size, floats));
    }
  }
}
