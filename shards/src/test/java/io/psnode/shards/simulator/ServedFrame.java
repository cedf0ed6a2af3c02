package io.psnode.shards.simulator;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.shard.Caller;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.transport.Frame;
import io.psnode.transport.RowsFrame;
import io.psnode.transport.RowsShape;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** What a session does with a frame of rows: gives each shard its part, and joins their answers. */
final class ServedFrame {
  final List<Part> parts = new ArrayList<>();
  private final Node node;
  private final ByteBuffer frame;
  private final RowsShape shape;
  private final Part.Answer[] answers;
  private int unanswered;
  private boolean toldToRetry;
  private boolean repeatable;

  ServedFrame(World world, Node node, ByteBuffer frame, BooleanSupplier sessionEnded) {
    this.node = node;
    this.frame = frame;
    this.shape = RowsShape.of(frame);
    this.answers = new Part.Answer[shape.parts()];
    this.unanswered = shape.parts();
    boolean disguised =
        world.bug == PlantedBug.RESENT_AS_NEW && frame.getInt(RowsFrame.AGE_MILLIS) > 0;
    Caller caller =
        new Caller(
            disguised ? -frame.getLong(RowsFrame.CLIENT) : frame.getLong(RowsFrame.CLIENT),
            frame.getLong(RowsFrame.FLOOR),
            frame.getInt(RowsFrame.AGE_MILLIS),
            frame.getInt(RowsFrame.GROUP),
            frame.getInt(RowsFrame.RANK),
            frame.getLong(RowsFrame.MEMBER),
            frame.getInt(RowsFrame.WAIT_MILLIS));
    boolean readsCurrentRows = world.bug == PlantedBug.PREVIOUS_WEIGHTS_NOT_KEPT && !shape.writes();
    for (int at = RowsFrame.FIRST_PART; at < Frame.length(frame); at += frame.getInt(at)) {
      int sectionBytes = frame.getInt(at) - RowsFrame.PART_HEADER_BYTES;
      parts.add(
          new Part(
              frame.getShort(at + RowsFrame.PART_SHARD),
              frame.getLong(RowsFrame.LAYOUT_VERSION),
              caller,
              switch (frame.get(at + RowsFrame.PART_KIND)) {
                case RowsFrame.READ -> ShardRequest.Kind.READ;
                case RowsFrame.WRITE -> ShardRequest.Kind.WRITE;
                default -> ShardRequest.Kind.STEP;
              },
              readsCurrentRows && caller.group() != 0 && isAhead(at, caller)
                  ? -1
                  : frame.getLong(at + RowsFrame.PART_NUMBER),
              frame.getInt(at + RowsFrame.PART_PIECE),
              frame.get(at + RowsFrame.PART_FLAGS) == RowsFrame.LAST_PIECE,
              frame.slice(at + RowsFrame.PART_HEADER_BYTES, sectionBytes).order(frame.order()),
              () -> toldToRetry || sessionEnded.getAsBoolean()));
    }
  }

  private boolean isAhead(int at, Caller caller) {
    return !node.stopped()
        && node.shards
            .get(frame.getShort(at + RowsFrame.PART_SHARD))
            .rows()
            .previous()
            .holds(caller.group(), frame.getLong(at + RowsFrame.PART_NUMBER));
  }

  void arrive(Consumer<ByteBuffer> reply) {
    for (int i = 0; i < parts.size(); i++) {
      int index = i;
      node.take(
          parts.get(i),
          answer -> {
            answers[index] = answer;
            toldToRetry |= answer.verdict().refusal() == ErrorCode.RETRY;
            if (--unanswered == 0) {
              reply.accept(encode());
            }
          });
    }
  }

  /**
   * No connection repeats a frame, but a repeat that comes at any later time must do no harm. The
   * exception is a frame whose client was told that it had not been applied.
   */
  void arriveAgain() {
    if (repeatable) {
      parts.forEach(part -> node.take(part, answer -> {}));
    }
  }

  private ByteBuffer encode() {
    repeatable = true;
    List<byte[]> messages = new ArrayList<>();
    int length = shape.replyBytes();
    for (Part.Answer answer : answers) {
      messages.add(answer.verdict().message().getBytes(StandardCharsets.UTF_8));
      length += messages.get(messages.size() - 1).length;
      repeatable &= answer.done() || answer.verdict().refusal() == ErrorCode.WAITING;
    }
    ByteBuffer reply = ByteBuffer.allocate(length).order(ByteOrder.LITTLE_ENDIAN);
    Frame.putHeader(reply, length, Frame.ROWS_REPLY, Frame.id(frame));
    reply.putLong(RowsFrame.REPLY_LAYOUT_VERSION, node.state().version());
    reply.putInt(RowsFrame.REPLY_PART_COUNT, answers.length);
    int dataAt = RowsFrame.FIRST_STATUS + answers.length * RowsFrame.STATUS_BYTES;
    for (int i = 0; i < answers.length; i++) {
      Part.Answer answer = answers[i];
      int status = RowsFrame.FIRST_STATUS + i * RowsFrame.STATUS_BYTES;
      if (answer.done()) {
        reply.put(dataAt, answer.data(), 0, answer.data().limit());
      } else {
        reply.putShort(status + RowsFrame.STATUS_CODE, (short) answer.verdict().refusal().number());
      }
      reply.putInt(status + RowsFrame.STATUS_MESSAGE_BYTES, messages.get(i).length);
      reply.putLong(status + RowsFrame.STATUS_VALUE, answer.value());
      dataAt += parts.get(i).replyBytes();
    }
    reply.position(dataAt);
    messages.forEach(reply::put);
    return reply.flip();
  }
}
