package io.psnode.transport;

import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Section;
import java.nio.ByteBuffer;

/**
 * What a ROWS frame holds, once all its lengths are known to add up. Code that walks a frame after
 * {@link #of} has accepted it needs no bounds checks of its own.
 *
 * @param replyBytes the reply without its messages
 * @param mayBeHeld whether a part may wait for a sync step
 */
public record RowsShape(int parts, int replyBytes, long keys, boolean writes, boolean mayBeHeld) {
  /** Throws {@link MalformedFrameException}, having allocated nothing. */
  public static RowsShape of(ByteBuffer frame) {
    int length = Frame.length(frame);
    require(length >= RowsFrame.FIRST_PART, "it ends inside its header");
    int parts = frame.getInt(RowsFrame.PART_COUNT);
    require(
        parts >= 0 && parts <= RowsFrame.MAX_PARTS,
        "it has more than " + RowsFrame.MAX_PARTS + " parts");
    long dataBytes = 0;
    long keys = 0;
    boolean writes = false;
    boolean waits = false;
    int at = RowsFrame.FIRST_PART;
    for (int part = 0; part < parts; part++) {
      require(length - at >= RowsFrame.PART_HEADER_BYTES, "it ends inside a part's header");
      int partBytes = frame.getInt(at + RowsFrame.PART_BYTES);
      require(
          partBytes >= RowsFrame.PART_HEADER_BYTES && partBytes <= length - at,
          "a part does not fit it");
      int kind = frame.get(at + RowsFrame.PART_KIND);
      require(kind >= RowsFrame.READ && kind <= RowsFrame.STEP, "a part is of no known kind");
      require(frame.getInt(at + RowsFrame.PART_PIECE) >= 0, "a piece's number is out of range");
      writes |= kind != RowsFrame.READ;
      waits |=
          kind == RowsFrame.STEP
              || (kind == RowsFrame.READ && frame.getLong(at + RowsFrame.PART_NUMBER) != 0);
      int end = at + partBytes;
      for (at += RowsFrame.PART_HEADER_BYTES;
          at < end;
          at += (int) Section.requestBytes(frame, at)) {
        checkSection(frame, at, end, kind);
        keys += Section.count(frame, at);
        dataBytes += Section.replyBytes(frame, at);
        require(
            dataBytes <= Frame.MAX_BYTES,
            "its reply would hold more than " + Frame.MAX_BYTES + " bytes");
      }
    }
    require(at == length, "bytes follow its last part");
    int replyBytes = RowsFrame.FIRST_STATUS + parts * RowsFrame.STATUS_BYTES + (int) dataBytes;
    return new RowsShape(
        parts, replyBytes, keys, writes, waits && frame.getInt(RowsFrame.GROUP) != 0);
  }

  private static void checkSection(ByteBuffer frame, int at, int end, int kind) {
    require(end - at >= Section.HEADER_BYTES, "a part ends inside a section's header");
    int op = Section.op(frame, at);
    require(
        switch (kind) {
          case RowsFrame.READ -> Section.isRead(op);
          case RowsFrame.WRITE -> op >= Section.PUSH && op <= Section.DELETE;
          default -> op == Section.PUSH || op == Section.ASSIGN;
        },
        "an operation does not belong in its part");
    int element = Section.element(frame, at);
    require(
        element >= Section.FLOAT32 && element <= Section.BFLOAT16, "an element type is unknown");
    int width = Section.width(frame, at);
    require(width >= 0 && width <= Limits.MAX_DIM, "a width is above " + Limits.MAX_DIM);
    require(
        Section.count(frame, at) >= 0 && Section.requestBytes(frame, at) <= end - at,
        "a section does not fit its part");
  }

  private static void require(boolean holds, String fault) {
    if (!holds) {
      throw new MalformedFrameException("a malformed frame of rows: " + fault);
    }
  }
}
