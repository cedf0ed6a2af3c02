package io.psnode.client.internal.rows;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.ErrorCode;
import io.psnode.client.internal.connection.FrameViews;
import io.psnode.client.internal.connection.RemoteNode;
import io.psnode.client.internal.connection.RowSource;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.Json;
import io.psnode.transport.MalformedFrameException;
import io.psnode.transport.RowsFrame;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** One ROWS frame, and the reading of its reply. */
final class RowsRequest implements RowSource.Outgoing {
  final RowCall call;
  final List<RequestPart> parts = new ArrayList<>(32);
  private final RemoteNode node;
  private int requestBytes = RowsFrame.FIRST_PART;
  private int dataBytes;

  RowsRequest(RowCall call, RemoteNode node) {
    this.call = call;
    this.node = node;
  }

  void add(RequestPart part) {
    part.request = this;
    parts.add(part);
    requestBytes += part.requestBytes;
    dataBytes += part.replyBytes;
  }

  @Override
  public int requestBytes() {
    return requestBytes;
  }

  @Override
  public void pack(long id, FrameViews out, long nowNanos) {
    call.sender.pack(this, id, out, nowNanos);
  }

  long bytes() {
    return (long) requestBytes + statusAt(parts.size()) + dataBytes;
  }

  @Override
  public long windowBytes() {
    return call.held() ? 0 : bytes();
  }

  @Override
  public void answered(ByteBuffer frame, long nowNanos) {
    if (Frame.type(frame) == Frame.ERROR) {
      refuseAll(Json.read(Calls.Failure.class, Frame.json(frame)), nowNanos);
      return;
    }
    checkShape(frame);
    node.redial.reset();
    call.loop.nodes.sawVersion(frame.getLong(RowsFrame.REPLY_LAYOUT_VERSION), node, nowNanos);
    FrameViews views = FrameViews.of(frame);
    int dataAt = statusAt(parts.size());
    int messageAt = dataAt + dataBytes;
    for (int i = 0; i < parts.size(); i++) {
      RequestPart part = parts.get(i);
      int status = statusAt(i);
      int code = Short.toUnsignedInt(frame.getShort(status + RowsFrame.STATUS_CODE));
      int messageBytes = frame.getInt(status + RowsFrame.STATUS_MESSAGE_BYTES);
      if (part.request == this && code == RowsFrame.OK) {
        if ((frame.getShort(status + RowsFrame.STATUS_FLAGS) & RowsFrame.OVERFLOWED) != 0) {
          byte[] json = new byte[messageBytes];
          frame.get(messageAt, json);
          call.overflowed(Json.read(OverflowReport.class, json));
        }
        accept(part, views, status, dataAt);
      } else if (part.request == this) {
        String message = UTF_8.decode(frame.slice(messageAt, messageBytes)).toString();
        part.task.refused(part, ErrorCode.ofNumber(code), message, nowNanos);
      }
      dataAt += part.replyBytes;
      messageAt += messageBytes;
    }
  }

  private void accept(RequestPart part, FrameViews reply, int status, int dataAt) {
    if (part.kind == RowsFrame.READ) {
      for (int i = 0, at = dataAt; i < part.slices.size(); i++) {
        RequestPart.Slice slice = part.slices.get(i);
        slice.transfer().unpack(slice.from(), slice.to(), reply, at, call.sender.copier);
        at += slice.transfer().replyBytes(slice.to() - slice.from());
      }
    } else {
      int flags = reply.bytes().getShort(status + RowsFrame.STATUS_FLAGS);
      call.wrote((flags & RowsFrame.DISCARDED) != 0);
    }
    part.task.succeeded(part, reply.bytes().getLong(status + RowsFrame.STATUS_VALUE));
  }

  private void refuseAll(Calls.Failure failure, long nowNanos) {
    for (RequestPart part : parts) {
      if (part.request == this) {
        part.task.refused(part, ErrorCode.ofWireName(failure.code()), failure.message(), nowNanos);
      }
    }
  }

  /** Nothing of a reply is believed unless all its sizes add up. */
  private void checkShape(ByteBuffer frame) {
    long expected = (long) statusAt(parts.size()) + dataBytes;
    boolean fits =
        Frame.type(frame) == Frame.ROWS_REPLY
            && Frame.length(frame) >= expected
            && frame.getInt(RowsFrame.REPLY_PART_COUNT) == parts.size();
    for (int i = 0; fits && i < parts.size(); i++) {
      expected +=
          Integer.toUnsignedLong(frame.getInt(statusAt(i) + RowsFrame.STATUS_MESSAGE_BYTES));
    }
    if (!fits || expected > Frame.length(frame)) {
      throw new MalformedFrameException("its reply does not match the request");
    }
  }

  private static int statusAt(int part) {
    return RowsFrame.FIRST_STATUS + part * RowsFrame.STATUS_BYTES;
  }
}
