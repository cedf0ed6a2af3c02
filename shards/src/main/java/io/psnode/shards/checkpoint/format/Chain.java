package io.psnode.shards.checkpoint.format;

import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.index.Hashes;
import io.psnode.shards.storage.Location;
import io.psnode.shards.table.TableMark;
import java.util.Collection;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * A checkpoint with all that it builds on.
 *
 * @param links the full checkpoint first, then each increment
 */
public record Chain(List<Manifest> links, Opener opener) {
  /** Opens one shard of one link, at 0 or at an earlier reader's position. */
  public interface Opener {
    SectionReader open(Manifest link, int shard, long position, BlockBuffers buffers);
  }

  public static Chain inFolders(List<Manifest> links, Function<Manifest, Location> folderOf) {
    return new Chain(
        links,
        (link, shard, position, buffers) ->
            new ShardFileReader(
                folderOf.apply(link), shard, link.shards().get(shard), position, buffers));
  }

  /** The saved shards whose keys can belong to one of a cluster's shards. */
  public IntStream savedShardsOf(int shard, int clusterShards) {
    return overlap(shard, clusterShards, shardCount());
  }

  public static IntStream overlap(int shard, int count, int otherCount) {
    return IntStream.rangeClosed(
        Keys.shardOfHash(Hashes.firstOf(shard, count), otherCount),
        Keys.shardOfHash(Hashes.firstOf(shard + 1, count) - 1, otherCount));
  }

  /** The first link that any of these tables needs of one shard. */
  public int firstLinkOf(int shard, Collection<Integer> tableIds) {
    return tableIds.stream().mapToInt(id -> firstLinkOf(shard, id)).min().orElse(links.size());
  }

  public Manifest last() {
    return links.get(links.size() - 1);
  }

  public int shardCount() {
    return last().shards().size();
  }

  /** The first link that one shard of a table needs; past the end if that shard has no rows. */
  public int firstLinkOf(int shard, int tableId) {
    for (int link = links.size() - 1; link >= 0; link--) {
      TableMark mark = links.get(link).shards().get(shard).markOf(tableId);
      if (mark == null || !mark.changesOnly()) {
        return mark == null ? link + 1 : link;
      }
    }
    throw Refusal.damage("checkpoint " + links.get(0).name() + " names no base");
  }

  public SectionReader open(int link, int shard, long position, BlockBuffers buffers) {
    return opener.open(links.get(link), shard, position, buffers);
  }
}
