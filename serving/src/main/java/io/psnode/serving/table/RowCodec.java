package io.psnode.serving.table;

import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Section;
import io.psnode.shards.memory.Memory;

/** Converts rows between float32 and a {@link WeightType}. It has buffers, so it is per thread. */
final class RowCodec {
  private static final float MAX_FLOAT16 = 65_504;
  private static final int MAX_INT8 = 127;

  private final WeightType type;
  private final int dim;
  private final short[] halves;
  private final byte[] bytes;

  RowCodec(WeightType type, int dim) {
    this.type = type;
    this.dim = dim;
    this.halves = new short[type == WeightType.FLOAT16 ? dim : 0];
    this.bytes = new byte[type == WeightType.INT8 ? dim : 0];
  }

  /** Stores the row that starts at {@code values[from]}, and returns its scale. */
  float encode(float[] values, int from, long address) {
    if (type == WeightType.FLOAT32) {
      Memory.copyRow(values, Memory.FLOATS + 4L * from, null, address, 4 * dim);
      return 1;
    }
    int largestBits = 0;
    for (int i = 0; i < dim; i++) {
      largestBits = Math.max(largestBits, Float.floatToRawIntBits(values[from + i]) & 0x7FFFFFFF);
    }
    float largest = Float.intBitsToFloat(largestBits);
    return type == WeightType.INT8
        ? encodeInt8(values, from, largest, address)
        : encodeFloat16(values, from, largest, address);
  }

  private float encodeInt8(float[] values, int from, float largest, long address) {
    float scale = largest / MAX_INT8;
    if (Float.isInfinite(scale * MAX_INT8)) {
      scale = Math.nextDown(scale);
    }
    double inverse = scale == 0 ? 0 : 1.0 / scale;
    for (int i = 0; i < dim; i++) {
      int steps = (int) Math.rint(values[from + i] * inverse);
      bytes[i] = (byte) Math.max(-MAX_INT8, Math.min(MAX_INT8, steps));
    }
    Memory.copy(bytes, Memory.BYTES, null, address, dim);
    return scale;
  }

  /** The scale is 1 unless the row would overflow, so that usual rows round as plain float16. */
  private float encodeFloat16(float[] values, int from, float largest, long address) {
    float scale = largest <= MAX_FLOAT16 ? 1 : Math.nextDown(largest / MAX_FLOAT16);
    float inverse = 1 / scale;
    for (int i = 0; i < dim; i++) {
      halves[i] = HalfFloats.narrow(Section.FLOAT16, values[from + i] * inverse);
    }
    Memory.copy(halves, Memory.SHORTS, null, address, 2 * dim);
    return scale;
  }

  void decode(long address, float scale, float[] into, int at) {
    switch (type) {
      case FLOAT32 -> Memory.copyRow(null, address, into, Memory.FLOATS + 4L * at, 4 * dim);
      case FLOAT16 -> {
        Memory.copy(null, address, halves, Memory.SHORTS, 2 * dim);
        for (int i = 0; i < dim; i++) {
          into[at + i] = scale * HalfFloats.widen(Section.FLOAT16, halves[i]);
        }
      }
      case INT8 -> {
        Memory.copy(null, address, bytes, Memory.BYTES, dim);
        for (int i = 0; i < dim; i++) {
          into[at + i] = scale * bytes[i];
        }
      }
    }
  }
}
