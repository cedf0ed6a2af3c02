package io.psnode.actors.runtime;

import io.psnode.shards.shard.Caller;
import io.psnode.shards.shard.Request;
import io.psnode.shards.shard.Verdict;
import io.psnode.transport.RowsFrame;
import java.nio.ByteBuffer;

/**
 * A view of one shard's part of a frame. The shard reads the request and fills the reply in place.
 */
final class Part implements Request, ShardActor.Command {
  private final RowCall call;
  private final int index;
  private final int at;
  private final int outAt;
  private final int outEnd;
  private boolean answered;

  Part(RowCall call, int index, int at, int outAt, int outEnd) {
    this.call = call;
    this.index = index;
    this.at = at;
    this.outAt = outAt;
    this.outEnd = outEnd;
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
    return switch (in().get(at + RowsFrame.PART_KIND)) {
      case RowsFrame.READ -> Kind.READ;
      case RowsFrame.WRITE -> Kind.WRITE;
      default -> Kind.STEP;
    };
  }

  @Override
  public long number() {
    return in().getLong(at + RowsFrame.PART_NUMBER);
  }

  @Override
  public int piece() {
    return in().getInt(at + RowsFrame.PART_PIECE);
  }

  @Override
  public boolean lastPiece() {
    return (in().get(at + RowsFrame.PART_FLAGS) & RowsFrame.LAST_PIECE) != 0;
  }

  @Override
  public ByteBuffer in() {
    return call.in();
  }

  @Override
  public int from() {
    return at + RowsFrame.PART_HEADER_BYTES;
  }

  @Override
  public int to() {
    return at + in().getInt(at + RowsFrame.PART_BYTES);
  }

  @Override
  public ByteBuffer out() {
    return call.out();
  }

  @Override
  public int outAt() {
    return outAt;
  }

  @Override
  public boolean spoiled() {
    return call.spoiled();
  }

  @Override
  public void answer(Verdict verdict, long value) {
    if (!answered) {
      answered = true;
      call.answer(index, verdict, value, outAt, outEnd);
    }
  }
}
