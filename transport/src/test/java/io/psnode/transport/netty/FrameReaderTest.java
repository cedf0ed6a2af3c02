package io.psnode.transport.netty;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.Unpooled;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.embedded.EmbeddedChannel;
import io.psnode.transport.Frame;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

@SuppressWarnings("ByteBufferBackingArray") // Each of these buffers spans its whole array.
class FrameReaderTest {
  private final UnpooledByteBufAllocator memory = new UnpooledByteBufAllocator(true);
  private final ByteBudget budget = new ByteBudget(Frame.MAX_BYTES);
  private final ByteBudget.Account account = budget.open(() -> {}, () -> {});
  private final ByteBudget.Account other = budget.open(() -> {}, () -> {});
  private final EmbeddedChannel channel = new EmbeddedChannel();
  private final List<FrameBuffer> frames = new ArrayList<>();
  private final List<String> faults = new ArrayList<>();
  private final FrameReader reader =
      new FrameReader(
          channel,
          new FrameSink() {
            @Override
            public void frame(FrameBuffer frame) {
              frames.add(frame);
            }

            @Override
            public void malformed(String reason) {
              faults.add(reason);
            }

            @Override
            public void closed() {}
          });

  FrameReaderTest() {
    channel.config().setAllocator(memory);
    channel.pipeline().addLast(reader);
  }

  @Test
  void framesComeOutWholeHoweverTheirBytesAreCut() {
    reader.admit(Frame.MAX_BYTES, account);
    Random random = new Random(1);
    List<byte[]> bodies = new ArrayList<>();
    ByteArrayOutputStream stream = new ByteArrayOutputStream();
    for (int i = 0; i < 300; i++) {
      byte[] body = new byte[random.nextInt(1 << random.nextInt(17))];
      random.nextBytes(body);
      bodies.add(body);
      stream.writeBytes(Frame.of(Frame.RESULT, i, body).array());
    }
    byte[] bytes = stream.toByteArray();
    for (int at = 0, end; at < bytes.length; at = end) {
      end = Math.min(bytes.length, at + 1 + random.nextInt(1 << random.nextInt(16)));
      feed(Arrays.copyOfRange(bytes, at, end));
    }

    assertThat(frames.stream().map(frame -> Frame.json(frame.bytes())))
        .containsExactlyElementsOf(bodies);
    frames.forEach(FrameBuffer::release);
    assertThat(budget.usedBytes()).isZero();
    assertThat(memory.metric().usedDirectMemory()).isZero();
  }

  @Test
  void nothingAfterTheFirstFrameIsReadBeforeTheCallerIsAdmitted() {
    feed(Frame.of(Frame.HELLO, 1, new byte[3]).array());
    feed(Frame.of(Frame.CALL, 2, new byte[3]).array());
    assertThat(frames).hasSize(1);

    reader.admit(Frame.MAX_BYTES, account);
    assertThat(frames).hasSize(2);
  }

  @Test
  void aClaimedLengthAllocatesNothing() {
    reader.admit(Frame.MAX_BYTES, account);
    feed(header(Frame.MAX_BYTES));
    assertThat(memory.metric().usedDirectMemory()).isLessThan(100);

    reader.end();
    assertThat(budget.usedBytes()).isZero();
    assertThat(memory.metric().usedDirectMemory()).isZero();
  }

  @Test
  void anOversizedFrameIsRefusedByItsHeader() {
    feed(header(Frame.MAX_HELLO_BYTES + 1));

    assertThat(faults).singleElement().asString().contains("8193 bytes");
    assertThat(memory.metric().usedDirectMemory()).isZero();
  }

  @Test
  void readingWaitsForRoomInTheBudget() {
    reader.admit(Frame.MAX_BYTES, account);
    assertThat(other.tryTake(Frame.MAX_BYTES)).isTrue();
    feed(Frame.of(Frame.ROWS, 1, new byte[100_000]).array());
    assertThat(frames).isEmpty();
    assertThat(channel.config().isAutoRead()).isFalse();

    other.giveBack(Frame.MAX_BYTES);
    channel.runPendingTasks();
    assertThat(frames).hasSize(1);
  }

  private static byte[] header(int length) {
    ByteBuffer frame = Frame.of(Frame.ROWS, 1, new byte[0]);
    return frame.putInt(Frame.LENGTH_AT, length).array();
  }

  private void feed(byte[] bytes) {
    channel.writeInbound(Unpooled.wrappedBuffer(bytes));
  }
}
