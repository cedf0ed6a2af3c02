package io.psnode.launcher.export;

import io.psnode.client.DenseTensor;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import java.io.IOException;
import java.util.Arrays;
import java.util.function.LongConsumer;
import java.util.stream.LongStream;

/** Writes a dense tensor a slice at a time, so that it need not fit the heap. */
public final class TensorSlices {
  /** A whole number of blocks, for any tensor that has more than one block. */
  private static final int SLICE_FLOATS = 1 << 20;

  /** Where the values come from. */
  public interface Source {
    float[] read(long first, int count) throws IOException;
  }

  private final SparseTable blocks;
  private final int size;
  private final LongConsumer bytesDone;

  public TensorSlices(PsClient ps, DenseTensor tensor, LongConsumer bytesDone) {
    this.blocks = Client.of(ps).blocksOf(tensor.name());
    this.size = tensor.size();
    this.bytesDone = bytesDone;
  }

  /** A restore meanwhile makes the next slice fail as rolled back. */
  public void assign(Source source) throws IOException {
    for (int first = 0; first < size; first += SLICE_FLOATS) {
      bytesDone.accept((long) Float.BYTES * first);
      long[] keys = blocksAt(first);
      // The last block is padded with zeros.
      blocks.assign(
          keys, Arrays.copyOf(source.read(first, floatsAt(first)), keys.length * blocks.dim()));
    }
  }

  private int floatsAt(int first) {
    return Math.min(SLICE_FLOATS, size - first);
  }

  private long[] blocksAt(int first) {
    int dim = blocks.dim();
    return LongStream.rangeClosed(first / dim, (first + floatsAt(first) - 1) / dim).toArray();
  }
}
