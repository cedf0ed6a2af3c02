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

  /**
   * Whether the shard should answer now instead of holding this part for a sync step: the client
   * has gone, or another part of the frame must be sent again, which the client learns only once
   * all parts are answered.
   */
  boolean mustAnswerNow();

  void answer(ShardResult result, long value);
}
