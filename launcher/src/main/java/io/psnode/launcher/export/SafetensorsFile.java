package io.psnode.launcher.export;

import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.shards.storage.Location;
import io.psnode.transport.Json;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/** Reads slices of a safetensors file's tensors. Whatever is wrong with it is bad input. */
public final class SafetensorsFile implements AutoCloseable {
  private static final int MAX_HEADER_BYTES = 16 << 20;
  private static final int SLICE_ELEMENTS = 1 << 18;
  private static final Map<String, Integer> KEY_BYTES = Map.of("I64", 8, "U64", 8, "I32", 4);
  private static final Map<String, Integer> WEIGHT_BYTES =
      Map.of("F32", 4, "F16", 2, "BF16", 2, "F64", 8);

  /** One entry of the header. */
  public record Tensor(String dtype, List<Long> shape, List<Long> dataOffsets) {}

  private record Header(
      @Nullable Tensor keys, @Nullable Tensor weights, @Nullable Tensor deletedKeys) {}

  private final Location path;
  private final Location.Input file;
  private long dataStart;
  private @Nullable String keyLike;
  private Header header = new Header(null, null, null);

  private SafetensorsFile(Location path) throws IOException {
    this.path = path;
    this.file = path.open();
  }

  public static SafetensorsFile open(Location path) throws IOException {
    SafetensorsFile file = new SafetensorsFile(path);
    try {
      file.readHeader();
      return file;
    } catch (IOException | RuntimeException e) {
      file.close();
      throw e;
    }
  }

  private void readHeader() throws IOException {
    long length = file.size() < Long.BYTES ? 0 : read(0, Long.BYTES).getLong();
    if (length < 2 || length > Math.min(MAX_HEADER_BYTES, file.size() - Long.BYTES)) {
      throw wrong("it is no safetensors file, or it was cut short");
    }
    dataStart = Long.BYTES + length;
    try {
      byte[] json = read(Long.BYTES, (int) length).array();
      header = Json.read(Header.class, json);
      Map<?, ?> entries = Json.read(Map.class, json);
      entries.forEach((name, entry) -> noteIfKeys(name.toString(), entry));
    } catch (Refusal malformed) {
      throw wrong("its header has " + malformed.getMessage());
    }
    check("keys", header.keys(), KEY_BYTES);
    check("deleted_keys", header.deletedKeys(), KEY_BYTES);
    check("weights", header.weights(), WEIGHT_BYTES);
  }

  private void noteIfKeys(String name, Object entry) {
    boolean integers =
        entry instanceof Map<?, ?> tensor
            && String.valueOf(tensor.get("dtype")).matches("[IU]\\d+")
            && tensor.get("shape") instanceof List<?> shape
            && !shape.isEmpty();
    if (keyLike == null && (integers || name.matches("(?i)(.*[._])?(keys?|ids?)"))) {
      keyLike = name;
    }
  }

  /** The name of a tensor that may have been meant as the keys, going by that or by its type. */
  @Nullable String keyLike() {
    return keyLike;
  }

  private void check(String name, @Nullable Tensor tensor, Map<String, Integer> types)
      throws IOException {
    if (tensor == null) {
      return;
    }
    Integer elementBytes = types.get(tensor.dtype());
    if (elementBytes == null) {
      throw wrong(
          name
              + " has dtype "
              + tensor.dtype()
              + "; use one of "
              + types.keySet().stream().sorted().toList());
    }
    double bytes = elementBytes;
    for (long size : tensor.shape()) {
      bytes *= size < 0 ? Double.NaN : (double) size;
    }
    List<Long> range = tensor.dataOffsets();
    if (range.size() != 2 || range.get(0) < 0 || bytes != (double) (range.get(1) - range.get(0))) {
      throw wrong(
          name + " has shape " + tensor.shape() + ", which does not fit its offsets " + range);
    }
    if (range.get(1) > file.size() - dataStart) {
      throw wrong("it was cut short within " + name);
    }
  }

  @Nullable Tensor keys() {
    return header.keys();
  }

  @Nullable Tensor deletedKeys() {
    return header.deletedKeys();
  }

  public Tensor weights() {
    Tensor weights = header.weights();
    if (weights == null) {
      throw wrong("it has no tensor called weights");
    }
    return weights;
  }

  long[] readKeys(Tensor tensor, long first, int count) throws IOException {
    int elementBytes = KEY_BYTES.getOrDefault(tensor.dtype(), 0);
    ByteBuffer bytes = read(tensor, first, count, elementBytes);
    long[] keys = new long[count];
    Arrays.setAll(
        keys, i -> elementBytes == Long.BYTES ? bytes.getLong(8 * i) : bytes.getInt(4 * i));
    return keys;
  }

  /** Refuses values that are not finite. */
  public float[] readWeights(long first, int count) throws IOException {
    Tensor tensor = weights();
    int elementBytes = WEIGHT_BYTES.getOrDefault(tensor.dtype(), 0);
    int half = tensor.dtype().equals("F16") ? Section.FLOAT16 : Section.BFLOAT16;
    float[] values = new float[count];
    for (int start = 0; start < count; start += SLICE_ELEMENTS) {
      int end = Math.min(count, start + SLICE_ELEMENTS);
      ByteBuffer bytes = read(tensor, first + start, end - start, elementBytes);
      for (int i = start; i < end; i++) {
        values[i] =
            switch (elementBytes) {
              case Float.BYTES -> bytes.getFloat();
              case Double.BYTES -> (float) bytes.getDouble();
              default -> HalfFloats.widen(half, bytes.getShort());
            };
        if (!Float.isFinite(values[i])) {
          throw wrong("element " + (first + i) + " of weights is " + values[i]);
        }
      }
    }
    return values;
  }

  String checksum() throws IOException {
    CRC32C checksum = new CRC32C();
    for (long at = 0, size = file.size(); at < size; at += SLICE_ELEMENTS) {
      checksum.update(read(at, (int) Math.min(SLICE_ELEMENTS, size - at)));
    }
    return HexFormat.of().toHexDigits((int) checksum.getValue());
  }

  CommandFailure wrong(String complaint) {
    return CommandFailure.usage(path + ": " + complaint);
  }

  private ByteBuffer read(Tensor tensor, long first, int count, int elementBytes)
      throws IOException {
    return read(
        dataStart + tensor.dataOffsets().get(0) + first * elementBytes, count * elementBytes);
  }

  private ByteBuffer read(long position, int length) throws IOException {
    ByteBuffer bytes = ByteBuffer.allocate(length).order(ByteOrder.LITTLE_ENDIAN);
    file.read(bytes, position);
    if (bytes.hasRemaining()) {
      throw wrong("it was cut short");
    }
    return bytes.flip();
  }

  @Override
  public void close() throws IOException {
    file.close();
  }
}
