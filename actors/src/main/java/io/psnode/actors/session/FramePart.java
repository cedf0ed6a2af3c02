package io.psnode.actors.session;

import io.psnode.actors.shard.ShardActor;
import io.psnode.shards.shard.Caller;
import io.psnode.shards.shard.ShardResult;
import io.psnode.transport.RowsFrame;
import java.nio.ByteBuffer;

/**
 * A view of one shard's part of a frame. The shard reads the request and fills the reply in place.
 * The header is copied, because the frame may go back to its pool as soon as the part is answered.
 */
final class FramePart extends ShardActor.ClientRequest {
  private final InFlightFrame call;
  private final int index;
  private final int at;
  private final int outAt;
  private final int outEnd;
  private final int end;
  private final Kind kind;
  private final long number;
  private final int piece;
  private final boolean lastPiece;
  private boolean answered;

  FramePart(InFlightFrame call, int index, int at, int outAt, int outEnd) {
    this.call = call;
    this.index = index;
    this.at = at;
    this.outAt = outAt;
    this.outEnd = outEnd;
    ByteBuffer in = call.in();
    this.end = at + in.getInt(at + RowsFrame.PART_BYTES);
    this.kind =
        switch (in.get(at + RowsFrame.PART_KIND)) {
          case RowsFrame.READ -> Kind.READ;
          case RowsFrame.WRITE -> Kind.WRITE;
          default -> Kind.STEP;
        };
    this.number = in.getLong(at + RowsFrame.PART_NUMBER);
    this.piece = in.getInt(at + RowsFrame.PART_PIECE);
    this.lastPiece = (in.get(at + RowsFrame.PART_FLAGS) & RowsFrame.LAST_PIECE) != 0;
  }

  int shard() {
    return Short.toUnsignedInt(in().getShort(at + RowsFrame.PART_SHARD));
  }

  @Override
  public Caller caller() {
    return call.caller();
  }

  @Override
  public Kind kind() {
    return kind;
  }

  @Override
  public long number() {
    return number;
  }

  @Override
  public int piece() {
    return piece;
  }

  @Override
  public boolean lastPiece() {
    return lastPiece;
  }

  @Override
  public ByteBuffer in() {
    requireUnanswered();
    return call.in();
  }

  @Override
  public int from() {
    return at + RowsFrame.PART_HEADER_BYTES;
  }

  @Override
  public int to() {
    return end;
  }

  @Override
  public ByteBuffer out() {
    requireUnanswered();
    return call.out();
  }

  @Override
  public int outAt() {
    return outAt;
  }

  @Override
  public boolean mustAnswerNow() {
    return call.mustAnswerNow();
  }

  @Override
  public void answer(ShardResult result, long value) {
    if (!answered) {
      answered = true;
      call.answer(index, result, value, outAt, outEnd);
    }
  }

  private void requireUnanswered() {
    if (answered) {
      throw new IllegalStateException("a part's frame was used after its answer");
    }
  }
}
