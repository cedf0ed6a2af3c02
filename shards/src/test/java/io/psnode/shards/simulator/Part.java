package io.psnode.shards.simulator;

import io.psnode.api.internal.Section;
import io.psnode.shards.shard.Caller;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.shards.shard.ShardResult;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * One shard's part of a frame, on its way to a server.
 *
 * @param version the newest layout that its sender has seen
 * @param abandoned whether the shard should stop holding it for a sync step
 */
record Part(
    int shard,
    long version,
    Caller caller,
    ShardRequest.Kind kind,
    long number,
    int piece,
    boolean lastPiece,
    ByteBuffer sections,
    BooleanSupplier abandoned) {
  int replyBytes() {
    return sections.limit() == 0 ? 0 : (int) Section.replyBytes(sections, 0);
  }

  /** Whether this is the part that carries the write. */
  boolean carries(Write write) {
    return kind == ShardRequest.Kind.WRITE
        && caller.client() == write.client
        && Section.count(sections, 0) == 2
        && sections.getLong(Section.HEADER_BYTES + Long.BYTES) == write.key;
  }

  record Answer(ShardResult verdict, long value, ByteBuffer data) {
    boolean done() {
      return verdict.refusal() == null;
    }
  }

  /** One arrival of this part. */
  ShardRequest attempt(Consumer<Answer> reply) {
    return new Attempt(this, reply);
  }

  private static final class Attempt implements ShardRequest {
    private final Part part;
    private final Consumer<Answer> reply;
    private final ByteBuffer out;
    private boolean answered;

    Attempt(Part part, Consumer<Answer> reply) {
      this.part = part;
      this.reply = reply;
      this.out = ByteBuffer.allocate(part.replyBytes()).order(ByteOrder.LITTLE_ENDIAN);
    }

    @Override
    public Caller caller() {
      return part.caller;
    }

    @Override
    public Kind kind() {
      return part.kind;
    }

    @Override
    public long number() {
      return part.number;
    }

    @Override
    public int piece() {
      return part.piece;
    }

    @Override
    public boolean lastPiece() {
      return part.lastPiece;
    }

    @Override
    public ByteBuffer in() {
      requireOpen("read");
      return part.sections;
    }

    @Override
    public int from() {
      return 0;
    }

    @Override
    public int to() {
      return part.sections.limit();
    }

    @Override
    public ByteBuffer out() {
      requireOpen("written");
      return out;
    }

    @Override
    public int outAt() {
      return 0;
    }

    @Override
    public boolean mustAnswerNow() {
      return part.abandoned.getAsBoolean();
    }

    @Override
    public void answer(ShardResult verdict, long value) {
      requireOpen("answered");
      answered = true;
      reply.accept(new Answer(verdict, value, out));
    }

    /** A session reuses the buffers as soon as it has the answer. */
    private void requireOpen(String use) {
      if (answered) {
        throw new Violation(
            Violation.Rule.PROPER_ANSWERS, part + " was " + use + " after its answer");
      }
    }
  }
}
