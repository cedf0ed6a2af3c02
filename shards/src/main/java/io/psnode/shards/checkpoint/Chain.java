package io.psnode.shards.checkpoint;

import io.psnode.api.internal.Refusal;
import io.psnode.shards.table.TableMark;
import java.nio.file.Path;
import java.util.List;

/**
 * A checkpoint with all that it builds on.
 *
 * @param links the full checkpoint first, then each increment
 */
public record Chain(Path folder, List<Manifest> links) {
  public Manifest last() {
    return links.get(links.size() - 1);
  }

  public int shardCount() {
    return last().shards().size();
  }

  /** The first link that one shard of a table needs; past the end if that shard has no rows. */
  int firstLinkOf(int shard, int tableId) {
    for (int link = links.size() - 1; link >= 0; link--) {
      TableMark mark = links.get(link).shards().get(shard).markOf(tableId);
      if (mark == null || !mark.changesOnly()) {
        return mark == null ? link + 1 : link;
      }
    }
    throw Refusal.damage("checkpoint " + links.get(0).name() + " names no base");
  }

  ShardFileReader open(int link, int shard, long position, BlockBuffers buffers) {
    Manifest manifest = links.get(link);
    return new ShardFileReader(
        folder.resolve(manifest.name()), shard, manifest.shards().get(shard), position, buffers);
  }
}
