package io.psnode.actors.session;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Section;
import io.psnode.shards.shard.Caller;
import io.psnode.shards.shard.ShardResult;
import io.psnode.transport.Frame;
import io.psnode.transport.RowsFrame;
import io.psnode.transport.RowsShape;
import io.psnode.transport.netty.FrameBuffer;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/**
 * One ROWS frame while the shards work on it. Each shard fills its own range of the reply, from any
 * thread, and the last to answer sends it.
 */
final class InFlightFrame implements Session.Command {
  private static final byte[] NO_MESSAGES = new byte[0];
  private static final byte[] ZEROS = new byte[4_096];

  /** Caps the wait that a client asks for, since a held frame ties up buffers. */
  private static final long MAX_WAIT_MILLIS = 60_000;

  final FrameBuffer request;
  final FrameBuffer reply;
  final RowsShape shape;
  final long arrivedNanos;

  /** Gives the call's bytes back to whichever budget they came from. */
  final Runnable free;

  private final Consumer<InFlightFrame> whenAnswered;
  private final ByteBuffer in;
  private final ByteBuffer out;
  private final Caller caller;
  private final AtomicInteger unanswered;
  private final Map<Integer, ShardResult> explained = new TreeMap<>();
  private volatile boolean mustAnswerNow;

  InFlightFrame(
      FrameBuffer request,
      FrameBuffer reply,
      RowsShape shape,
      long arrivedNanos,
      Runnable free,
      Consumer<InFlightFrame> whenAnswered) {
    this.request = request;
    this.reply = reply;
    this.shape = shape;
    this.arrivedNanos = arrivedNanos;
    this.free = free;
    this.whenAnswered = whenAnswered;
    this.in = request.bytes();
    this.out = reply.bytes();
    this.unanswered = new AtomicInteger(shape.parts());
    this.caller =
        new Caller(
            in.getLong(RowsFrame.CLIENT),
            in.getLong(RowsFrame.FLOOR),
            Integer.toUnsignedLong(in.getInt(RowsFrame.AGE_MILLIS)),
            in.getInt(RowsFrame.GROUP),
            in.getInt(RowsFrame.RANK),
            in.getLong(RowsFrame.MEMBER),
            Math.min(MAX_WAIT_MILLIS, Integer.toUnsignedLong(in.getInt(RowsFrame.WAIT_MILLIS))));
  }

  ByteBuffer in() {
    return in;
  }

  ByteBuffer out() {
    return out;
  }

  Caller caller() {
    return caller;
  }

  boolean mustAnswerNow() {
    return mustAnswerNow;
  }

  /**
   * Tells shards to stop holding this frame's parts for a sync step: the client has gone, or must
   * send part of the frame again.
   */
  void stopHolding() {
    mustAnswerNow = true;
  }

  /** Frees a call whose parts will never all be answered. Every shard must have stopped. */
  void abandon() {
    if (unanswered.getAndSet(0) > 0) {
      request.release();
      reply.release();
    }
  }

  void split(Consumer<FramePart> deliver) {
    int at = RowsFrame.FIRST_PART;
    int outAt = RowsFrame.FIRST_STATUS + shape.parts() * RowsFrame.STATUS_BYTES;
    for (int index = 0; index < shape.parts(); index++) {
      int end = at + in.getInt(at + RowsFrame.PART_BYTES);
      int outEnd = outAt;
      for (int section = at + RowsFrame.PART_HEADER_BYTES;
          section < end;
          section += (int) Section.requestBytes(in, section)) {
        outEnd = reserve(section, outEnd);
      }
      deliver.accept(new FramePart(this, index, at, outAt, outEnd));
      at = end;
      outAt = outEnd;
    }
    if (shape.parts() == 0) {
      whenAnswered.accept(this);
    }
  }

  /** Pooled memory holds other clients' rows, so whatever storage may not overwrite is zeroed. */
  private int reserve(int section, int outAt) {
    int bytes = (int) Section.replyBytes(in, section);
    if (Section.op(in, section) == Section.SCAN) {
      zero(outAt, outAt + bytes);
    } else if (bytes > 0) {
      int values =
          (int)
              Section.valueBytes(
                  Section.element(in, section),
                  Section.count(in, section),
                  Section.width(in, section));
      out.putLong(outAt + Math.max(0, values - Long.BYTES), 0)
          .putLong(outAt + bytes - Long.BYTES, 0);
    }
    return outAt + bytes;
  }

  void answer(int index, ShardResult result, long value, int outAt, int outEnd) {
    ErrorCode refusal = result.refusal();
    int status = statusAt(index);
    out.putShort(
        status + RowsFrame.STATUS_CODE,
        (short) (refusal == null ? RowsFrame.OK : refusal.number()));
    out.putShort(
        status + RowsFrame.STATUS_FLAGS,
        (short)
            ((result.discarded() ? RowsFrame.DISCARDED : 0)
                | (result.overflowed() ? RowsFrame.OVERFLOWED : 0)));
    out.putInt(status + RowsFrame.STATUS_MESSAGE_BYTES, 0);
    out.putLong(status + RowsFrame.STATUS_VALUE, value);
    if (refusal != null || result.overflowed()) {
      synchronized (explained) {
        explained.put(index, result);
      }
    }
    if (refusal != null) {
      zero(outAt, outEnd);
      if (refusal == ErrorCode.RETRY) {
        stopHolding();
      }
    }
    if (unanswered.decrementAndGet() == 0) {
      whenAnswered.accept(this);
    }
  }

  /** Completes the reply's header, and returns the messages that follow its data. */
  byte[] finish(long layoutVersion, Consumer<ErrorCode> refused) {
    byte[] messages = NO_MESSAGES;
    if (!explained.isEmpty()) {
      ByteArrayOutputStream all = new ByteArrayOutputStream();
      explained.forEach(
          (index, result) -> {
            byte[] message = result.message().getBytes(UTF_8);
            out.putInt(statusAt(index) + RowsFrame.STATUS_MESSAGE_BYTES, message.length);
            all.writeBytes(message);
          });
      explained.values().stream()
          .map(ShardResult::refusal)
          .filter(Objects::nonNull)
          .distinct()
          .forEach(refused);
      messages = all.toByteArray();
    }
    Frame.putHeader(out, shape.replyBytes() + messages.length, Frame.ROWS_REPLY, Frame.id(in));
    out.putLong(RowsFrame.REPLY_LAYOUT_VERSION, layoutVersion);
    out.putInt(RowsFrame.REPLY_PART_COUNT, shape.parts());
    out.putInt(RowsFrame.REPLY_RESERVED, 0);
    return messages;
  }

  private static int statusAt(int index) {
    return RowsFrame.FIRST_STATUS + index * RowsFrame.STATUS_BYTES;
  }

  private void zero(int from, int to) {
    for (int at = from; at < to; at += ZEROS.length) {
      out.put(at, ZEROS, 0, Math.min(ZEROS.length, to - at));
    }
  }
}
