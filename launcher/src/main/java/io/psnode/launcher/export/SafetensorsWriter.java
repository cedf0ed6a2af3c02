package io.psnode.launcher.export;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.shards.storage.Location;
import io.psnode.transport.Json;
import java.io.IOException;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import java.util.zip.CRC32C;

/** Writes a safetensors file: the length of a JSON header, the header, and the tensors' bytes. */
public final class SafetensorsWriter {
  private static final int BUFFER_BYTES = 1 << 20;

  private final Map<String, Object> header = new LinkedHashMap<>();
  private final List<Stream<? extends Buffer>> tensors = new ArrayList<>();
  private long dataBytes;

  /** Add these first, so that every tensor is aligned. */
  public SafetensorsWriter int64(String name, long[] values, int count) {
    return add(
        name,
        "I64",
        List.of((long) count),
        Stream.of(LongBuffer.wrap(values, 0, count)),
        (long) Long.BYTES * count);
  }

  public SafetensorsWriter float32(String name, List<Long> shape, float[] values) {
    return float32(name, shape, Stream.of(FloatBuffer.wrap(values, 0, (int) sizeOf(shape))));
  }

  /** The slices are read one at a time, while the file is written. */
  public SafetensorsWriter float32(String name, List<Long> shape, Stream<FloatBuffer> slices) {
    return add(name, "F32", shape, slices, Float.BYTES * sizeOf(shape));
  }

  private static long sizeOf(List<Long> shape) {
    return shape.stream().mapToLong(Long::longValue).reduce(1, Math::multiplyExact);
  }

  private SafetensorsWriter add(
      String name, String dtype, List<Long> shape, Stream<? extends Buffer> slices, long bytes) {
    header.put(
        name, new SafetensorsFile.Tensor(dtype, shape, List.of(dataBytes, dataBytes + bytes)));
    tensors.add(slices);
    dataBytes += bytes;
    return this;
  }

  /** Returns the file's checksum once it is on disk. */
  public String write(Location file) throws IOException {
    return write(file, () -> {});
  }

  /** Runs {@code checkStop} before each MiB. If that throws, nothing of the file stays. */
  String write(Location file, Runnable checkStop) throws IOException {
    String json = new String(Json.write(header), UTF_8);
    byte[] padded = (json + " ".repeat(-json.length() & 7)).getBytes(UTF_8);
    ByteBuffer buffer = ByteBuffer.allocate(BUFFER_BYTES).order(ByteOrder.LITTLE_ENDIAN);
    CRC32C checksum = new CRC32C();
    try (Location.Output output = file.create()) {
      drain(buffer.putLong(padded.length).put(padded).flip(), output, checksum);
      for (Stream<? extends Buffer> tensor : tensors) {
        for (Iterator<? extends Buffer> slices = tensor.iterator(); slices.hasNext(); ) {
          for (Buffer slice = slices.next(); slice.hasRemaining(); ) {
            checkStop.run();
            drain(fill(buffer.clear(), slice), output, checksum);
          }
        }
      }
      output.finish();
    }
    return HexFormat.of().toHexDigits((int) checksum.getValue());
  }

  private static ByteBuffer fill(ByteBuffer buffer, Buffer tensor) {
    int elementBytes = tensor instanceof LongBuffer ? Long.BYTES : Float.BYTES;
    int count = Math.min(tensor.remaining(), buffer.capacity() / elementBytes);
    if (tensor instanceof LongBuffer longs) {
      buffer.asLongBuffer().put(0, longs, longs.position(), count);
    } else {
      buffer.asFloatBuffer().put(0, (FloatBuffer) tensor, tensor.position(), count);
    }
    tensor.position(tensor.position() + count);
    return buffer.limit(count * elementBytes);
  }

  private static void drain(ByteBuffer buffer, Location.Output output, CRC32C checksum)
      throws IOException {
    checksum.update(buffer.duplicate());
    output.write(buffer);
  }
}
