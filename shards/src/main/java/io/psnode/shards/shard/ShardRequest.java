package io.psnode.shards.shard;

import java.nio.ByteBuffer;

/** One shard's part of a frame. Its buffers are valid until it is answered, which happens once. */
public interface ShardRequest {
  enum Kind {
    READ,
    WRITE,
    STEP
  }

  Caller caller();

  Kind kind();

  /** A write's sequence number, a piece's step, or the step that a sync member's read needs. */
  long number();

  int piece();

  boolean lastPiece();

  /** Holds the sections, in {@code [from, to)}. */
  ByteBuffer in();

  int from();

  int to();

  /** Takes what a read returns, from {@code outAt}. */
  ByteBuffer out();

  int outAt();

  /** Whether holding this part would only delay its frame's news that others must be sent again. */
  boolean mustAnswerNow();

  void answer(ShardResult result, long value);
}
