package io.psnode.shards.store;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.rows.Records;
import io.psnode.shards.table.TableRules;
import io.psnode.shards.table.TableStats;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.LongStream;

/** Builds sections, and runs them against a store. */
public final class Requests {
  private Requests() {}

  public static TableDef table(int id, TableSpec spec) {
    return TableRules.normalize(TableDef.of(spec).withId(id));
  }

  public static long[] keysOfShard(LongStream candidates, int shard, int shards) {
    return candidates.filter(key -> Keys.shardOf(key, shards) == shard).toArray();
  }

  public static float[] filled(int size, float value) {
    float[] values = new float[size];
    Arrays.fill(values, value);
    return values;
  }

  public static ByteBuffer section(TableDef table, int op, long[] keys, float... values) {
    return section(table, op, Section.FLOAT32, keys, values);
  }

  public static ByteBuffer section(
      TableDef table, int op, int element, long[] keys, float[] values) {
    int size = (int) Section.requestBytes(op, element, keys.length, table.dim());
    ByteBuffer bytes = Records.wrap(new byte[size]);
    Section.putHeader(bytes, 0, table.id(), op, element, 0, keys.length, table.dim(), 0, 0);
    bytes.position(Section.HEADER_BYTES);
    Arrays.stream(keys).forEach(bytes::putLong);
    for (float value : values) {
      if (element == Section.FLOAT32) {
        bytes.putFloat(value);
      } else {
        bytes.putShort(HalfFloats.narrow(element, value));
      }
    }
    return bytes.clear();
  }

  public static ByteBuffer push(TableDef table, float gradient, long... keys) {
    return section(table, Section.PUSH, keys, filled(keys.length * table.dim(), gradient));
  }

  public static ByteBuffer join(ByteBuffer... sections) {
    ByteBuffer all = Records.wrap(new byte[Arrays.stream(sections).mapToInt(s -> s.limit()).sum()]);
    Arrays.stream(sections).forEach(section -> all.put(Records.unwrap(section)));
    return all.clear();
  }

  public static byte[] write(RowStore store, ByteBuffer sections) {
    return store.write(sections, 0, sections.limit(), 0);
  }

  public static ByteBuffer read(RowStore store, ByteBuffer section) {
    byte[] reply = new byte[(int) Section.replyBytes(section, 0)];
    Arrays.fill(reply, (byte) 0x55);
    store.read(section, 0, section.limit(), Records.wrap(reply), 0);
    return Records.wrap(reply);
  }

  public static float[] pull(RowStore store, TableDef table, long... keys) {
    float[] values = new float[keys.length * table.dim()];
    read(store, section(table, Section.PULL, keys)).asFloatBuffer().get(values);
    return values;
  }

  /** Adds one page of a scan to {@code rows}. Returns the next cursor, or null at the end. */
  public static Long scanPage(
      RowStore store, TableDef table, long cursor, int count, Map<Long, float[]> rows) {
    ByteBuffer scan = Records.wrap(new byte[Section.HEADER_BYTES]);
    Section.putHeader(scan, 0, table.id(), Section.SCAN, 0, 0, count, table.dim(), 0, cursor);
    ByteBuffer reply = read(store, scan);
    for (int i = 0; i < reply.getInt(8); i++) {
      float[] row = new float[table.dim()];
      reply.position(16 + 8 * count + 4 * i * row.length).asFloatBuffer().get(row);
      if (rows.put(reply.getLong(16 + 8 * i), row) != null) {
        throw new AssertionError("a scan repeated key " + reply.getLong(16 + 8 * i));
      }
    }
    return reply.getInt(12) == 1 ? null : reply.getLong(0);
  }

  public static Map<Long, float[]> scan(RowStore store, TableDef table) {
    Map<Long, float[]> rows = new LinkedHashMap<>();
    for (Long cursor = 0L; cursor != null; ) {
      cursor = scanPage(store, table, cursor, 300, rows);
    }
    return rows;
  }

  public static TableStats stats(RowStore store, TableDef table) {
    return store.stats().stream().filter(s -> s.tableId() == table.id()).findAny().orElseThrow();
  }
}
