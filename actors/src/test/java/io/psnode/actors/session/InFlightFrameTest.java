package io.psnode.actors.session;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.shards.shard.ShardResult;
import io.psnode.transport.Frame;
import io.psnode.transport.RowsFrame;
import io.psnode.transport.RowsShape;
import io.psnode.transport.netty.FrameBuffer;
import io.psnode.transport.netty.FrameBuffers;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Who may touch a call's buffers, and when. */
class InFlightFrameTest {
  private static final int LENGTH = RowsFrame.FIRST_PART + RowsFrame.PART_HEADER_BYTES;

  private final ByteBuf request = Unpooled.wrappedBuffer(new byte[LENGTH]);
  private final ByteBuf reply = Unpooled.wrappedBuffer(new byte[LENGTH]);
  private final InFlightFrame call;
  private final FramePart part;

  InFlightFrameTest() {
    FrameBuffer frame = FrameBuffers.of(request);
    ByteBuffer bytes = frame.bytes();
    Frame.putHeader(bytes, LENGTH, Frame.ROWS, 1);
    bytes.putInt(RowsFrame.PART_COUNT, 1);
    bytes.putInt(RowsFrame.FIRST_PART + RowsFrame.PART_BYTES, RowsFrame.PART_HEADER_BYTES);
    bytes.put(RowsFrame.FIRST_PART + RowsFrame.PART_KIND, (byte) RowsFrame.STEP);
    bytes.put(RowsFrame.FIRST_PART + RowsFrame.PART_FLAGS, (byte) RowsFrame.LAST_PIECE);
    bytes.putInt(RowsFrame.FIRST_PART + RowsFrame.PART_PIECE, 3);
    bytes.putLong(RowsFrame.FIRST_PART + RowsFrame.PART_NUMBER, 7);
    call =
        new InFlightFrame(
            frame, FrameBuffers.of(reply), RowsShape.of(bytes), 0, () -> {}, done -> {});
    List<FramePart> parts = new ArrayList<>();
    call.split(parts::add);
    part = parts.get(0);
  }

  @Test
  void anAnsweredPartNeverReadsItsFrame() {
    part.answer(ShardResult.DONE, 0);
    request.setZero(0, LENGTH);

    assertThat(part.kind()).isEqualTo(ShardRequest.Kind.STEP);
    assertThat(part.number()).isEqualTo(7);
    assertThat(part.piece()).isEqualTo(3);
    assertThat(part.lastPiece()).isTrue();
    assertThatIllegalStateException().isThrownBy(part::in);
    assertThatIllegalStateException().isThrownBy(part::out);
  }

  @Test
  void anAbandonedCallFreesBothBuffers() {
    call.abandon();
    assertThat(List.of(request.refCnt(), reply.refCnt())).containsOnly(0);
  }

  @Test
  void anAnsweredCallHasGivenItsBuffersAway() {
    part.answer(ShardResult.DONE, 0);
    call.abandon();
    assertThat(List.of(request.refCnt(), reply.refCnt())).containsOnly(1);
  }
}
