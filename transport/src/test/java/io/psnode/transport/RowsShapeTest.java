package io.psnode.transport;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.internal.Section;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;

@SuppressWarnings("ByteBufferBackingArray") // Each of these buffers spans its whole array.
class RowsShapeTest {
  private record Sample(ByteBuffer frame, RowsShape shape) {}

  @Test
  void anyWellFormedFrameIsMeasuredRight() {
    for (int seed = 0; seed < 500; seed++) {
      Sample sample = sample(new Random(seed));
      assertThat(RowsShape.of(sample.frame())).as("seed %d", seed).isEqualTo(sample.shape());
    }
  }

  @Test
  void everyTruncationIsMalformed() {
    for (int seed = 0; seed < 10; seed++) {
      ByteBuffer whole = sample(new Random(seed)).frame();
      for (int length = Frame.HEADER_BYTES; length < whole.capacity(); length++) {
        ByteBuffer cut = wrap(Arrays.copyOf(whole.array(), length)).putInt(Frame.LENGTH_AT, length);
        assertThatThrownBy(() -> RowsShape.of(cut)).isInstanceOf(MalformedFrameException.class);
      }
    }
  }

  @Test
  void damageIsEitherRefusedOrWithinBounds() {
    int refused = 0;
    for (int seed = 0; seed < 20_000; seed++) {
      Random random = new Random(seed);
      ByteBuffer frame = sample(random).frame();
      for (int flips = 1 + random.nextInt(8); flips > 0; flips--) {
        frame.put(random.nextInt(Frame.HEADER_BYTES, frame.capacity()), (byte) random.nextInt());
      }
      try {
        assertThat(RowsShape.of(frame).replyBytes())
            .isBetween(RowsFrame.FIRST_STATUS, Frame.MAX_REPLY_BYTES);
      } catch (MalformedFrameException expected) {
        refused++;
      }
    }
    assertThat(refused).isGreaterThan(2_000);
  }

  @Test
  void aTinyRequestCannotAskForAHugeReply() {
    ByteBuffer frame =
        wrap(new byte[RowsFrame.FIRST_PART + RowsFrame.PART_HEADER_BYTES + Section.HEADER_BYTES]);
    Frame.putHeader(frame, frame.capacity(), Frame.ROWS, 1);
    frame
        .putInt(RowsFrame.PART_COUNT, 1)
        .putInt(RowsFrame.FIRST_PART, frame.capacity() - RowsFrame.FIRST_PART);
    frame.put(RowsFrame.FIRST_PART + RowsFrame.PART_KIND, (byte) RowsFrame.READ);
    Section.putHeader(
        frame,
        frame.capacity() - Section.HEADER_BYTES,
        1,
        Section.SCAN,
        0,
        0,
        Integer.MAX_VALUE,
        16_384,
        0,
        0);

    assertThatThrownBy(() -> RowsShape.of(frame))
        .hasMessageContaining("reply would hold more than");
  }

  private static Sample sample(Random random) {
    ByteBuffer frame = wrap(new byte[8_192]);
    frame.putInt(RowsFrame.RESERVED, random.nextInt());
    int parts = random.nextInt(5);
    int at = RowsFrame.FIRST_PART;
    int replyBytes = 32 + 16 * parts;
    long keys = 0;
    boolean writes = false;
    for (int part = 0; part < parts; part++) {
      int start = at;
      boolean write = random.nextBoolean();
      writes |= write;
      frame.put(at + RowsFrame.PART_KIND, (byte) (write ? RowsFrame.WRITE : RowsFrame.READ));
      at += RowsFrame.PART_HEADER_BYTES;
      for (int sections = random.nextInt(3); sections > 0; sections--) {
        int count = random.nextInt(6);
        int width = 1 + random.nextInt(5);
        int element = random.nextInt(3);
        int valueBytes = (count * width * (element == 0 ? 4 : 2) + 7) / 8 * 8;
        Section.putHeader(
            frame, at, 1, write ? Section.PUSH : Section.PULL, element, 0, count, width, 0, 0);
        at += 32 + 8 * count + (write ? valueBytes : 0);
        replyBytes += write ? 0 : valueBytes;
        keys += count;
      }
      frame.putInt(start, at - start);
    }
    Frame.putHeader(frame.putInt(RowsFrame.PART_COUNT, parts), at, Frame.ROWS, 1);
    return new Sample(
        wrap(Arrays.copyOf(frame.array(), at)),
        new RowsShape(parts, replyBytes, keys, writes, false));
  }

  private static ByteBuffer wrap(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }
}
