package io.psnode.serving.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.serving.model.ModelVersion;
import io.psnode.serving.model.ServedTable;
import io.psnode.serving.table.WeightTable;
import io.psnode.shards.memory.Memory;
import io.psnode.transport.Frame;
import io.psnode.transport.RowsFrame;
import io.psnode.transport.RowsShape;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.function.Consumer;

/** Answers one ROWS frame, all from one {@link ModelVersion}. A replica has a single shard. */
final class ReplicaReads {
  /** A scan's page may be shorter than its room, and a long one would hold the table's lock. */
  private static final int MAX_SCAN_KEYS = 2_048;

  private final ModelVersion model;
  private final ByteBuffer in;
  private final ByteBuffer out;

  ReplicaReads(ModelVersion model, ByteBuffer in, ByteBuffer out) {
    this.model = model;
    this.in = in;
    this.out = out;
  }

  /** Fills the reply, and returns the messages that must follow it. */
  byte[] answer(RowsShape shape, Consumer<ErrorCode> refused) {
    // Buffers are reused, so padding and failed parts would otherwise show earlier answers.
    Memory.zero(Memory.base(out), Memory.offset(out), shape.replyBytes());
    ByteArrayOutputStream messages = new ByteArrayOutputStream(0);
    int partAt = RowsFrame.FIRST_PART;
    int outAt = RowsFrame.FIRST_STATUS + shape.parts() * RowsFrame.STATUS_BYTES;
    for (int part = 0; part < shape.parts(); part++) {
      int end = partAt + in.getInt(partAt + RowsFrame.PART_BYTES);
      int firstSection = partAt + RowsFrame.PART_HEADER_BYTES;
      try {
        checkPart(partAt, shape);
        answerSections(firstSection, end, outAt);
      } catch (Refusal refusal) {
        byte[] message = refusal.getMessage().getBytes(UTF_8);
        int length = Math.min(message.length, RowsFrame.MAX_MESSAGE_BYTES);
        int status = RowsFrame.FIRST_STATUS + part * RowsFrame.STATUS_BYTES;
        out.putShort(status + RowsFrame.STATUS_CODE, (short) refusal.code().number());
        out.putInt(status + RowsFrame.STATUS_MESSAGE_BYTES, length);
        messages.write(message, 0, length);
        refused.accept(refusal.code());
      }
      for (int at = firstSection; at < end; at += (int) Section.requestBytes(in, at)) {
        outAt += (int) Section.replyBytes(in, at);
      }
      partAt = end;
    }
    Frame.putHeader(out, shape.replyBytes() + messages.size(), Frame.ROWS_REPLY, Frame.id(in));
    out.putLong(RowsFrame.REPLY_LAYOUT_VERSION, ReplicaMethods.LAYOUT_VERSION);
    out.putInt(RowsFrame.REPLY_PART_COUNT, shape.parts());
    return messages.toByteArray();
  }

  private void checkPart(int at, RowsShape shape) {
    if (shape.writes() || shape.mayBeHeld()) {
      throw ReplicaMethods.readOnly();
    } else if (in.getShort(at + RowsFrame.PART_SHARD) != 0) {
      throw ErrorCode.INVALID.refusal("a replica has only shard 0");
    }
  }

  private void answerSections(int first, int end, int firstOut) {
    int outAt = firstOut;
    for (int at = first; at < end; at += (int) Section.requestBytes(in, at)) {
      ServedTable table = model.withId(Section.table(in, at));
      if (Section.width(in, at) != table.def().dim()) {
        throw ErrorCode.INVALID.refusal(
            "table %s has dim %d, not %d"
                .formatted(table.def().name(), table.def().dim(), Section.width(in, at)));
      }
      switch (Section.op(in, at)) {
        case Section.PULL -> pull(table, at, outAt);
        case Section.SCAN -> scan(table, at, outAt);
        default ->
            throw ErrorCode.INVALID.refusal(
                "a replica has no change stream and makes no export; ask its cluster");
      }
      outAt += (int) Section.replyBytes(in, at);
    }
  }

  private void pull(ServedTable table, int at, int outAt) {
    int count = Section.count(in, at);
    int dim = table.def().dim();
    int element = Section.element(in, at);
    boolean zeros = (Section.flags(in, at) & Section.MISSING_AS_ZEROS) != 0;
    boolean wantsFound = (Section.flags(in, at) & Section.WANT_FOUND) != 0;
    int foundAt = outAt + (int) Section.valueBytes(element, count, dim);
    long[] keys = new long[Math.min(count, table.rows().batchRows())];
    boolean[] found = new boolean[keys.length];
    float[] values = new float[keys.length * dim];
    float[] absent = new float[dim];
    for (int first = 0; first < count; first += keys.length) {
      int batch = Math.min(keys.length, count - first);
      for (int i = 0; i < batch; i++) {
        keys[i] = in.getLong(at + Section.HEADER_BYTES + Long.BYTES * (first + i));
      }
      table.rows().read(keys, batch, values, found);
      for (int i = 0; i < batch; i++) {
        if (!found[i]) {
          if (!zeros) {
            table.initial().fill(Keys.hash(keys[i]), absent);
          }
          System.arraycopy(absent, 0, values, i * dim, dim);
        } else if (wantsFound) {
          out.put(foundAt + first + i, (byte) 1);
        }
      }
      putValues(element, values, batch * dim, outAt, first * dim);
    }
  }

  private void scan(ServedTable table, int at, int outAt) {
    int room = Section.count(in, at);
    int dim = table.def().dim();
    WeightTable.KeyPage page =
        table.rows().scan(Section.step(in, at), Math.min(room, MAX_SCAN_KEYS));
    long[] keys = page.keys();
    boolean[] found = new boolean[keys.length];
    float[] values = new float[keys.length * dim];
    table.rows().read(keys, keys.length, values, found);
    int keysAt = outAt + Section.SCAN_HEADER_BYTES;
    int returned = 0;
    for (int i = 0; i < keys.length; i++) {
      if (found[i]) {
        out.putLong(keysAt + Long.BYTES * returned, keys[i]);
        System.arraycopy(values, i * dim, values, returned++ * dim, dim);
      }
    }
    putValues(Section.element(in, at), values, returned * dim, keysAt + Long.BYTES * room, 0);
    out.putLong(outAt, page.cursor());
    out.putInt(outAt + 8, returned);
    out.putInt(outAt + 12, page.ended() ? 1 : 0);
  }

  /** Puts them after {@code skipped} other values that start at {@code at}. */
  private void putValues(int element, float[] values, int count, int at, int skipped) {
    if (element == Section.FLOAT32) {
      out.asFloatBuffer().put(at / Float.BYTES + skipped, values, 0, count);
    } else {
      short[] halves = new short[count];
      HalfFloats.narrowAll(element, values, halves, count);
      out.asShortBuffer().put(at / Short.BYTES + skipped, halves);
    }
  }
}
