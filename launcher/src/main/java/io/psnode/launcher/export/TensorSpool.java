package io.psnode.launcher.export;

import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.optimizer.InitialValues;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.BitSet;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Puts a dense tensor's blocks in order in a temporary file, so that it need not fit the heap. */
final class TensorSpool implements TableSnapshot.RowSink, AutoCloseable {
  private static final int SLICE_BLOCKS = 256;

  private final FileChannel file = temporaryFile();
  private final BitSet written = new BitSet();
  private final InitialValues initial;
  private final ByteBuffer block;
  private final int dim;
  private final int size;

  TensorSpool(TableDef tensor) throws IOException {
    this.initial = new InitialValues(tensor);
    this.dim = tensor.dim();
    this.size = (int) Limits.denseFloats(tensor.shape());
    this.block = ByteBuffer.allocate(Float.BYTES * dim).order(ByteOrder.nativeOrder());
  }

  /** It is gone once it is closed, or the process has ended. */
  static FileChannel temporaryFile() throws IOException {
    return FileChannel.open(
        Files.createTempFile("ps-node-export", null),
        StandardOpenOption.READ,
        StandardOpenOption.WRITE,
        StandardOpenOption.DELETE_ON_CLOSE);
  }

  @Override
  public void addRow(long key, float[] values, int from) throws IOException {
    block.clear().asFloatBuffer().put(values, from, dim);
    while (block.hasRemaining()) {
      file.write(block, key * block.capacity() + block.position());
    }
    written.set((int) key);
  }

  /** All values in order. A block that the servers do not have has its initial ones. */
  Stream<FloatBuffer> slices() throws IOException {
    float[] values = new float[dim];
    int blocks = (size - 1) / dim + 1;
    for (int key = written.nextClearBit(0); key < blocks; key = written.nextClearBit(key)) {
      initial.fill(Keys.hash(key), values);
      addRow(key, values, 0);
    }
    return IntStream.iterate(0, first -> first < size, first -> first + SLICE_BLOCKS * dim)
        .mapToObj(this::slice);
  }

  private FloatBuffer slice(int first) {
    ByteBuffer bytes =
        ByteBuffer.allocate(Float.BYTES * Math.min(SLICE_BLOCKS * dim, size - first))
            .order(ByteOrder.nativeOrder());
    try {
      while (bytes.hasRemaining()) {
        if (file.read(bytes, (long) Float.BYTES * first + bytes.position()) < 0) {
          throw new IOException("a temporary file was cut short");
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.flip().asFloatBuffer();
  }

  @Override
  public void close() throws IOException {
    file.close();
  }
}
