package io.psnode.client.internal.rows;

import io.psnode.client.internal.connection.FrameViews;
import io.psnode.client.internal.connection.NodeRegistry;
import io.psnode.transport.Frame;
import io.psnode.transport.RowsFrame;
import java.nio.ByteBuffer;
import java.util.Queue;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Turns queued tasks into ROWS frames, under this client's identity. */
final class RowsSender {
  final SequenceNumbers numbers;
  final FrameSizes sizes;
  final RowCopier copier = new RowCopier();
  private final NodeRegistry nodes;

  RowsSender(NodeRegistry nodes, long clientId, FrameSizes sizes) {
    this.numbers = new SequenceNumbers(clientId);
    this.sizes = sizes;
    this.nodes = nodes;
  }

  /** The next frame, from one call's tasks at the head of the queue; null if none may go yet. */
  @Nullable RowsRequest take(Queue<ShardTask> queue, long roomBytes) {
    RowsRequest request = null;
    for (ShardTask task = queue.peek(); task != null; task = queue.peek()) {
      long bytes = request == null ? 0 : request.bytes();
      RequestPart part = task.peek();
      int chunk = part.kind == RowsFrame.READ ? sizes.pullFrameBytes() : sizes.writeFrameBytes();
      if ((bytes >= chunk && (long) queue.size() * task.nextBytes() >= chunk / 2)
          || bytes + task.nextBytes() > roomBytes
          || (request != null && request.call != task.call)
          || !tryNumber(part)) {
        break;
      }
      request = request == null ? new RowsRequest(task.call, task.node()) : request;
      if (task.moveInto(request)) {
        queue.remove();
      }
    }
    return request;
  }

  private boolean tryNumber(RequestPart part) {
    if (part.needsNumber()) {
      part.number = numbers.tryTake();
    }
    return !part.needsNumber();
  }

  void pack(RowsRequest request, long id, FrameViews out, long now) {
    StepContext context = request.call.context;
    long ageMillis = 0;
    int at = RowsFrame.FIRST_PART;
    for (RequestPart part : request.parts) {
      if (part.unknownAttempts > 0) {
        ageMillis =
            Math.max(ageMillis, 1 + TimeUnit.NANOSECONDS.toMillis(now - part.firstSentNanos));
      } else {
        part.firstSentNanos = now;
      }
      part.unknownAttempts += part.kind == RowsFrame.READ ? 0 : 1;
      packPart(part, context, out, at);
      at += part.requestBytes;
    }
    ByteBuffer frame = out.bytes();
    Frame.putHeader(frame, at, Frame.ROWS, id);
    frame.putLong(RowsFrame.LAYOUT_VERSION, nodes.version());
    frame.putLong(RowsFrame.CLIENT, numbers.clientId);
    frame.putLong(RowsFrame.FLOOR, numbers.floor());
    frame.putInt(RowsFrame.PART_COUNT, request.parts.size());
    frame.putInt(RowsFrame.AGE_MILLIS, (int) Math.min(Integer.MAX_VALUE, ageMillis));
    frame.putInt(RowsFrame.GROUP, context.seat().group());
    frame.putInt(RowsFrame.RANK, context.seat().rank());
    frame.putLong(RowsFrame.MEMBER, context.seat().member());
    frame.putInt(RowsFrame.WAIT_MILLIS, context.sync() ? request.call.waitMillis(now) : 0);
    frame.putInt(RowsFrame.RESERVED, 0);
  }

  private void packPart(RequestPart part, StepContext context, FrameViews out, int at) {
    boolean step = part.kind == RowsFrame.STEP;
    int piece = step ? part.task.parts.indexOf(part) : 0;
    boolean last = step && piece == part.task.stepPieces() - 1;
    long number =
        step ? context.step() : part.kind == RowsFrame.READ ? context.readStep() : part.number;
    ByteBuffer frame = out.bytes();
    frame.putInt(at + RowsFrame.PART_BYTES, part.requestBytes);
    frame.putShort(at + RowsFrame.PART_SHARD, (short) part.task.shard);
    frame.put(at + RowsFrame.PART_KIND, (byte) part.kind);
    frame.put(at + RowsFrame.PART_FLAGS, (byte) (last ? RowsFrame.LAST_PIECE : 0));
    frame.putInt(at + RowsFrame.PART_EPOCH, part.task.epoch());
    frame.putInt(at + RowsFrame.PART_PIECE, piece);
    frame.putLong(at + RowsFrame.PART_NUMBER, number);
    int sectionAt = at + RowsFrame.PART_HEADER_BYTES;
    for (int i = 0; i < part.slices.size(); i++) {
      RequestPart.Slice slice = part.slices.get(i);
      slice.transfer().pack(slice.from(), slice.to(), out, sectionAt, copier);
      sectionAt += slice.transfer().requestBytes(slice.to() - slice.from());
    }
  }
}
