package io.psnode.client.internal.connection;

import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/** One frame's bytes under the types that allow bulk copies. Sections are aligned to 8 bytes. */
public record FrameViews(
    ByteBuffer bytes, LongBuffer longs, FloatBuffer floats, ShortBuffer shorts) {
  public static FrameViews of(ByteBuffer bytes) {
    return new FrameViews(
        bytes, bytes.asLongBuffer(), bytes.asFloatBuffer(), bytes.asShortBuffer());
  }

  /** The bytes from {@code start} up to the limit. */
  FrameViews from(int start) {
    return of(bytes.slice(start, bytes.limit() - start).order(bytes.order()));
  }
}
