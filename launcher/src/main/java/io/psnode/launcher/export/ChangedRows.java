package io.psnode.launcher.export;

import io.psnode.api.internal.Keys;
import io.psnode.client.Rows;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import io.psnode.shards.checkpoint.KeyPages;
import io.psnode.transport.CheckpointCalls;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import org.agrona.collections.Long2LongHashMap;

/**
 * Compares a whole table with a checkpoint, where the servers cannot tell what has changed since.
 * Rows come in any order, so they are first sorted into a temporary file for each of the
 * checkpoint's shards. Only one shard's keys are then in memory at a time.
 */
final class ChangedRows implements TableSnapshot.RowSink, AutoCloseable {
  private record Spool(FileChannel file, OutputStream out) {}

  private final Client client;
  private final String checkpoint;
  private final CheckpointCalls.SavedTable saved;
  private final int dim;
  private final ByteBuffer record;
  private final List<Spool> spools = new ArrayList<>();

  ChangedRows(Client client, String checkpoint, CheckpointCalls.SavedTable saved) {
    this.client = client;
    this.checkpoint = checkpoint;
    this.saved = saved;
    this.dim = saved.table().dim();
    this.record =
        ByteBuffer.allocate(Long.BYTES + Float.BYTES * dim).order(ByteOrder.nativeOrder());
  }

  /** The digest of a table's keys and weights, as {@link #writeTo} gives a checkpoint's. */
  static String digestOf(SparseTable table) {
    long sum = 0;
    for (Rows page : table.scan()) {
      for (int i = 0; i < page.keys().length; i++) {
        sum += digest(page.keys()[i], fingerprint(page.values(), i * table.dim(), table.dim()));
      }
    }
    return HexFormat.of().toHexDigits(sum);
  }

  private static long digest(long key, long fingerprint) {
    return Keys.hash(Keys.hash(key) ^ fingerprint);
  }

  /** Its lowest bit is set, so that 0 can mean absent. */
  private static long fingerprint(float[] values, int from, int dim) {
    return KeyPages.fingerprint(values, from, dim) | 1;
  }

  @Override
  @SuppressWarnings("ByteBufferBackingArray")
  public void addRow(long key, float[] values, int from) throws IOException {
    record.clear().putLong(key).asFloatBuffer().put(values, from, dim);
    spool(Keys.shardOf(key, saved.ticks().size())).out().write(record.array());
  }

  private Spool spool(int shard) throws IOException {
    while (spools.size() <= shard) {
      FileChannel file = TensorSpool.temporaryFile();
      spools.add(
          new Spool(file, new BufferedOutputStream(Channels.newOutputStream(file), 1 << 15)));
    }
    return spools.get(shard);
  }

  /** Passes on the rows that are new or differ, and the missing keys. Returns the digest. */
  @SuppressWarnings("ByteBufferBackingArray")
  String writeTo(ExportFolder output) throws IOException {
    long sum = 0;
    float[] values = new float[dim];
    for (int shard = 0; shard < saved.ticks().size(); shard++) {
      Long2LongHashMap unseen = load(shard);
      for (var rows = unseen.entrySet().iterator(); rows.hasNext(); ) {
        rows.next();
        sum += digest(rows.getLongKey(), rows.getLongValue());
      }
      spool(shard).out().flush();
      try (InputStream in =
          new BufferedInputStream(Channels.newInputStream(spool(shard).file().position(0)))) {
        while (in.readNBytes(record.array(), 0, record.capacity()) == record.capacity()) {
          long key = record.clear().getLong();
          record.asFloatBuffer().get(values);
          if (unseen.remove(key) != fingerprint(values, 0, dim)) {
            output.addRow(key, values, 0);
          }
        }
      }
      output.addDeleted(unseen.keySet());
    }
    return HexFormat.of().toHexDigits(sum);
  }

  private Long2LongHashMap load(int shard) {
    Long2LongHashMap fingerprints = new Long2LongHashMap(0);
    String cursor = "";
    do {
      var request =
          new CheckpointCalls.KeysRequest(checkpoint, saved.table().name(), shard, cursor);
      CheckpointCalls.KeysPage page =
          client.call(CheckpointCalls.KEYS, request, CheckpointCalls.KeysPage.class);
      for (LongBuffer removed = decode(page.removed()); removed.hasRemaining(); ) {
        fingerprints.remove(removed.get());
      }
      for (LongBuffer added = decode(page.added()); added.hasRemaining(); ) {
        fingerprints.put(added.get(), added.get() | 1);
      }
      cursor = page.cursor();
    } while (!cursor.isEmpty());
    return fingerprints;
  }

  private static LongBuffer decode(String base64) {
    return ByteBuffer.wrap(Base64.getDecoder().decode(base64))
        .order(ByteOrder.LITTLE_ENDIAN)
        .asLongBuffer();
  }

  @Override
  public void close() throws IOException {
    for (Spool spool : spools) {
      spool.file().close();
    }
  }
}
