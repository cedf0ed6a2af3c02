package io.psnode.shards.store;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.shards.index.RowIndex;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.optimizer.UpdateRule;
import io.psnode.shards.rows.Records;
import io.psnode.shards.table.Table;
import java.nio.ByteBuffer;
import java.util.Objects;

/**
 * One section of a request, with its table. Reads its keys and values in place. {@link
 * SectionParser} reuses it for a later request.
 */
final class ParsedSection {
  Table table;
  ByteBuffer in;
  int at;
  int end;
  int op;
  int element;
  int count;
  int width;

  /** Where its keys start in the {@link Scratch} of a write. */
  int firstKey;

  /** How many keys were absent when the index had this version. */
  int missing;

  long indexVersion;

  /** How many of its absent keys there is memory for. */
  int quota;

  /** Whether its values are known to be {@link UpdateRule#MODERATE}. */
  boolean moderate;

  ParsedSection(Table table, ByteBuffer in, int at) {
    reset(table, in, at);
  }

  /** Sets every field anew. */
  final ParsedSection reset(Table table, ByteBuffer in, int at) {
    firstKey = 0;
    missing = 0;
    moderate = false;
    indexVersion = -1;
    quota = Integer.MAX_VALUE;
    this.table = table;
    this.in = in;
    this.at = at;
    this.op = Section.op(in, at);
    this.element = Section.element(in, at);
    this.count = Section.count(in, at);
    this.width = Section.width(in, at);
    int rightWidth = Records.isRecords(op) ? Records.width(op, table.layout) : table.def.dim();
    if (width != rightWidth) {
      throw invalid("rows have " + rightWidth + " values, not " + width);
    }
    if (element < Section.FLOAT32 || element > Section.BFLOAT16 || count < 0) {
      throw invalid("a section has element type " + element + " and " + count + " keys");
    }
    // Keys and values are read unchecked from here on.
    long bytes = Section.requestBytes(op, element, count, width);
    Objects.checkFromIndexSize(at, bytes, in.limit());
    this.end = at + (int) bytes;
    return this;
  }

  Refusal invalid(String complaint) {
    return ErrorCode.INVALID.refusal("table " + table.def.name() + ": " + complaint);
  }

  boolean has(int flag) {
    return (Section.flags(in, at) & flag) != 0;
  }

  long step() {
    return Section.step(in, at);
  }

  /** The learning rate of a push. */
  double rate() {
    return has(Section.HAS_RATE) ? Section.rate(in, at) : table.optimizer.rate();
  }

  /** Whether this push is sure to leave its rows finite. */
  boolean staysFinite() {
    return moderate && rate() < UpdateRule.MODERATE && table.optimizer.rule().staysFinite();
  }

  long key(int index) {
    return in.getLong(at + Records.keyAt(index));
  }

  /** The position in the buffer of one key's values. */
  int valuesAt(int index) {
    return at + Records.keyAt(count) + index * width * (element == Section.FLOAT32 ? 4 : 2);
  }

  /** Hashes {@code size} keys from {@code first} on, and refuses those that do not belong here. */
  void hashKeys(int first, int size, long[] hashes, int to) {
    long keys = Memory.offset(in) + at + Records.keyAt(first);
    Objects.checkFromIndexSize(to, size, hashes.length);
    Memory.copy(
        Memory.base(in), keys, hashes, Memory.LONGS + (long) Long.BYTES * to, Long.BYTES * size);
    for (int i = to; table.denseBlocks > 0 && i < to + size; i++) {
      if (hashes[i] < 0 || hashes[i] >= table.denseBlocks) {
        throw invalid("it has " + table.denseBlocks + " blocks, and none numbered " + hashes[i]);
      }
    }
    int misrouted = table.rows.index.hashAll(hashes, to, to + size);
    if (misrouted >= 0) {
      throw invalid("key " + key(first + misrouted - to) + " belongs to another shard");
    }
  }

  /** Brings the entries in {@code scratch} up to date. */
  void find(Scratch scratch) {
    RowIndex index = table.mapOf(op).index;
    if (indexVersion != index.version()) {
      missing = index.findAll(scratch, firstKey, firstKey + count);
      indexVersion = index.version();
    }
  }

  /** Refuses a malformed write, and leaves its hashes in {@code scratch}. */
  void validateWrite(Scratch scratch) {
    boolean hasValues = op == Section.PUSH || op == Section.ASSIGN || op == Section.ADD;
    if (!hasValues && op != Section.DELETE && !(Records.isRecords(op) && element == 0)) {
      throw invalid("operation " + op + " is no write");
    }
    if (op == Section.PUSH) {
      validateRateAndStep();
    }
    scratch.reserveKeys(firstKey + count);
    hashKeys(0, count, scratch.hashes, firstKey);
    int repeated = scratch.collect(firstKey, firstKey + count);
    if (repeated >= 0) {
      throw invalid("key " + key(repeated - firstKey) + " appears twice in one section");
    }
    long values = Memory.offset(in) + valuesAt(0);
    moderate =
        hasValues && Memory.allModerate(Memory.base(in), values, (long) count * width, element);
    if (hasValues && !moderate && !valuesFinite(0, count)) {
      int index = 0;
      while (valuesFinite(index, 1)) {
        index++;
      }
      throw invalid("the values for key " + key(index) + " include NaN or infinity");
    }
  }

  private void validateRateAndStep() {
    double rate = Section.rate(in, at);
    if (has(Section.HAS_RATE) && !(rate >= 0 && rate <= Float.MAX_VALUE)) {
      throw invalid("the learning rate is " + rate + "; it must be finite, and 0 or more");
    }
    if (step() < 0) {
      throw invalid("the step number is " + step() + "; steps count from 1");
    }
  }

  private boolean valuesFinite(int first, int rows) {
    long offset = Memory.offset(in) + valuesAt(first);
    return Memory.allFinite(Memory.base(in), offset, (long) rows * width, element);
  }
}
