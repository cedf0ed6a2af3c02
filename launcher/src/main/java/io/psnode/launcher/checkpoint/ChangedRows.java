package io.psnode.launcher.checkpoint;

import io.psnode.api.internal.Keys;
import io.psnode.api.internal.TableDef;
import io.psnode.client.internal.Client;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.export.ExportFolder;
import io.psnode.shards.checkpoint.KeyPages;
import io.psnode.transport.CheckpointCalls;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.util.Base64;
import org.agrona.collections.Long2LongHashMap;

/**
 * Compares a scan with a checkpoint. Both go through the keys' hashes in order, so only one of the
 * checkpoint's shards is in memory at a time. Nothing depends on what servers remember, so any
 * checkpoint will do, whatever was restored, moved or lost since.
 */
final class ChangedRows {
  /**
   * The checkpoint's fingerprint for each key. Each has its lowest bit set, so 0 can mean absent.
   */
  private final Long2LongHashMap saved = new Long2LongHashMap(0);

  private final Client client;
  private final String checkpoint;
  private final TableDef table;
  private final ExportFolder output;
  private int shard;
  private int shardCount;

  ChangedRows(Client client, String checkpoint, TableDef table, ExportFolder output) {
    this.client = client;
    this.checkpoint = checkpoint;
    this.table = table;
    this.output = output;
    loadShard();
  }

  /** Takes the scan's next row, and passes it on if it is new or has other weights. */
  void addRow(long key, float[] values, int from) throws IOException {
    advanceTo(Keys.shardOf(key, shardCount));
    if (saved.remove(key) != (KeyPages.fingerprint(values, from, table.dim()) | 1)) {
      output.addRow(key, values, from);
    }
  }

  void finish() throws IOException {
    advanceTo(shardCount);
  }

  private void advanceTo(int wanted) throws IOException {
    while (shard < wanted) {
      for (var unseen = saved.keySet().iterator(); unseen.hasNext(); ) {
        output.addDeleted(unseen.nextValue());
      }
      saved.clear();
      if (++shard < shardCount) {
        loadShard();
      }
    }
  }

  private void loadShard() {
    String cursor = "";
    do {
      var request = new CheckpointCalls.KeysRequest(checkpoint, table.name(), shard, cursor);
      CheckpointCalls.KeysPage page =
          client.call(CheckpointCalls.KEYS, request, CheckpointCalls.KeysPage.class);
      if (page.dim() != table.dim()) {
        throw CommandFailure.usage(
            "table %s had dim %d in checkpoint %s, and has %d now; export it whole"
                .formatted(table.name(), page.dim(), checkpoint, table.dim()));
      }
      for (LongBuffer removed = decode(page.removed()); removed.hasRemaining(); ) {
        saved.remove(removed.get());
      }
      for (LongBuffer added = decode(page.added()); added.hasRemaining(); ) {
        saved.put(added.get(), added.get() | 1);
      }
      shardCount = page.shards();
      cursor = page.cursor();
    } while (!cursor.isEmpty());
  }

  private static LongBuffer decode(String base64) {
    return ByteBuffer.wrap(Base64.getDecoder().decode(base64))
        .order(ByteOrder.LITTLE_ENDIAN)
        .asLongBuffer();
  }
}
