package io.psnode.client.internal.rows;

import io.psnode.transport.RowsFrame;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One part of a ROWS frame: the unit that a shard applies atomically. A resend has the same number
 * and contents.
 */
final class RequestPart {
  static final long UNNUMBERED = -1;

  /** The keys of one section, as positions in its transfer's plan. */
  record Slice(RowTransfer transfer, int from, int to) {}

  final ShardTask task;
  final int kind;
  final List<Slice> slices = new ArrayList<>(1);
  int requestBytes = RowsFrame.PART_HEADER_BYTES;
  int replyBytes;

  /** The sequence number of a write, from its first attempt until it is no longer awaited. */
  long number = UNNUMBERED;

  /** The frame of the attempt whose answer counts. */
  @Nullable RowsRequest request;

  /** How many attempts have an unknown outcome: sent, and possibly applied, but never answered. */
  int unknownAttempts;

  long firstSentNanos;

  RequestPart(ShardTask task, int kind) {
    this.task = task;
    this.kind = kind;
  }

  void add(RowTransfer transfer, int from, int to) {
    slices.add(new Slice(transfer, from, to));
    requestBytes += transfer.requestBytes(to - from);
    replyBytes += transfer.replyBytes(to - from);
  }

  int bytes() {
    return requestBytes + replyBytes;
  }

  boolean needsNumber() {
    return kind == RowsFrame.WRITE && number == UNNUMBERED;
  }
}
