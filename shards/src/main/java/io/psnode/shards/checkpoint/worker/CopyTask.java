package io.psnode.shards.checkpoint.worker;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.checkpoint.RestoreStaging;
import io.psnode.shards.checkpoint.format.BlockBuffers;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.SectionReader;
import io.psnode.shards.checkpoint.format.SectionWriter;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Copies the files that this server's copies need into its data folder, and checks every block on
 * the way. Backups do so too, as any of them may have to finish the restore.
 *
 * <pre>
 * check the disk's room -> copy each file, slice by slice, and sync it -> mark the copy as whole
 * </pre>
 */
final class CopyTask extends WorkerTask {
  private static final int SLICE_BYTES = 16 << 20;

  private record SavedFile(int link, int shard) {}

  private final WorkOrder.Restore restore;
  private final long stagingId;
  private final int shardCount;
  private final BlockBuffers buffers = new BlockBuffers(2);
  private final ArrayDeque<SavedFile> files = new ArrayDeque<>();
  private @Nullable SectionReader reader;
  private @Nullable SectionWriter writer;

  CopyTask(CheckpointHost host, WorkOrder order) {
    super(host, order);
    this.restore = Objects.requireNonNull(order.restore());
    this.stagingId = restore.source().stagingId();
    this.shardCount = host.state().placements().size();
  }

  @Override
  protected void begin() {
    await(using(host.onFiles(this::plan)), this::copyNext);
  }

  /** A server may get its first copy after the leader has found that all holders can stage. */
  private RestoreStaging staging() {
    RestoreStaging staging = host.staging();
    if (staging == null) {
      throw ErrorCode.RETRY.refusal("it has no data folder to stage the checkpoint in");
    }
    return staging;
  }

  /** Runs on a file thread. */
  private Chain plan() {
    Chain chain = restore.source().in(host.store(order.namespace()));
    // The loaded rows go through the log on the same disk, which must not run full either.
    long bytes = order.shards().stream().mapToLong(restore.shardBytes()::get).sum();
    for (int shard : savedShards(chain)) {
      for (int link = chain.firstLinkOf(shard, restore.savedIds());
          link < chain.links().size();
          link++) {
        files.add(new SavedFile(link, shard));
        bytes += chain.links().get(link).shards().get(shard).bytes();
      }
    }
    staging().create(stagingId, bytes);
    return chain;
  }

  private Set<Integer> savedShards(Chain chain) {
    return LoadTask.savedShardsOf(chain, order.shards(), shardCount);
  }

  private void copyNext(Chain chain) {
    expectSync();
    if (files.isEmpty()) {
      await(
          onFiles(() -> staging().finish(stagingId, chain.links(), savedShards(chain))),
          whole -> finish(WorkReport.Result.DONE));
    } else {
      await(
          using(host.onFiles(() -> copySlice(chain))),
          bytes -> {
            advance(bytes);
            copyNext(chain);
          });
    }
  }

  /** Runs on a file thread, and returns how many bytes it copied. */
  private long copySlice(Chain chain) {
    SavedFile file = files.element();
    Manifest link = chain.links().get(file.link());
    reader = reader != null ? reader : chain.open(file.link(), file.shard(), 0, buffers);
    writer = writer != null ? writer : staging().write(stagingId, link, file.shard());
    long bytes = 0;
    while (bytes < SLICE_BYTES) {
      ByteBuffer section = reader.next();
      if (section == null) {
        Manifest.Part part = link.shards().get(file.shard());
        writer.finish(part.cutMillis(), part.storeId(), part.tables());
        closeFile();
        files.remove();
        break;
      }
      writer.append(section);
      bytes += section.limit();
    }
    return bytes;
  }

  private void closeFile() {
    SectionReader from = reader;
    SectionWriter to = writer;
    reader = null;
    writer = null;
    if (to != null) {
      to.close();
    }
    if (from != null) {
      from.close();
    }
  }

  @Override
  void closeFiles() {
    try {
      closeFile();
    } finally {
      buffers.close();
    }
  }
}
