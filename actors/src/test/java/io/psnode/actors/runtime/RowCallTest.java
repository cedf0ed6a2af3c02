package io.psnode.actors.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.psnode.shards.shard.Request;
import io.psnode.shards.shard.Verdict;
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
class RowCallTest {
  private static final int LENGTH = RowsFrame.FIRST_PART + RowsFrame.PART_HEADER_BYTES;

  private final ByteBuf request = Unpooled.wrappedBuffer(new byte[LENGTH]);
  private final ByteBuf reply = Unpooled.wrappedBuffer(new byte[LENGTH]);
  private final RowCall call;
  private final Part part;

  RowCallTest() {
    FrameBuffer frame = FrameBuffers.of(request);
    ByteBuffer bytes = frame.bytes();
    Frame.putHeader(bytes, LENGTH, Frame.ROWS, 1);
    bytes.putInt(RowsFrame.PART_COUNT, 1);
    bytes.putInt(RowsFrame.FIRST_PART + RowsFrame.PART_BYTES, RowsFrame.PART_HEADER_BYTES);
    bytes.put(RowsFrame.FIRST_PART + RowsFrame.PART_KIND, (byte) RowsFrame.STEP);
    bytes.put(RowsFrame.FIRST_PART + RowsFrame.PART_FLAGS, (byte) RowsFrame.LAST_PIECE);
    bytes.putInt(RowsFrame.FIRST_PART + RowsFrame.PART_PIECE, 3);
    bytes.putLong(RowsFrame.FIRST_PART + RowsFrame.PART_NUMBER, 7);
    call = new RowCall(frame, FrameBuffers.of(reply), RowsShape.of(bytes), 0, () -> {}, done -> {});
    List<Part> parts = new ArrayList<>();
    call.split(parts::add);
    part = parts.get(0);
  }

  @Test
  void anAnsweredPartNeverReadsItsFrame() {
    part.answer(Verdict.DONE, 0);
    request.setZero(0, LENGTH);

    assertThat(part.kind()).isEqualTo(Request.Kind.STEP);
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
    part.answer(Verdict.DONE, 0);
    call.abandon();
    assertThat(List.of(request.refCnt(), reply.refCnt())).containsOnly(1);
  }
}
