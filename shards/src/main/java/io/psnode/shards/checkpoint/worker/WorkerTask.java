package io.psnode.shards.checkpoint.worker;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.StateMachine;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import io.psnode.shards.snapshot.Capture;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** A worker's work on one order. Its files are closed after its end, once no thread uses them. */
abstract class WorkerTask extends StateMachine<WorkReport.Result> {
  private static final long STALL_MILLIS = 60_000;

  /** Syncing a large file shows no progress. */
  private static final long SYNC_STALL_MILLIS = 600_000;

  final WorkOrder order;
  final CompletableFuture<Boolean> released = new CompletableFuture<>();
  private long bytes;
  private long stalledAtMillis;
  private int busyThreads;
  private boolean usedFiles;

  WorkerTask(CheckpointHost host, WorkOrder order) {
    super(host);
    this.order = order;
    this.stalledAtMillis = host.monotonicMillis() + STALL_MILLIS;
  }

  /** Runs on a file thread. */
  void closeFiles() {}

  final long bytes() {
    return bytes;
  }

  final void advance(long moreBytes) {
    bytes += moreBytes;
    stalledAtMillis = host.monotonicMillis() + STALL_MILLIS;
  }

  final void expectSync() {
    stalledAtMillis = host.monotonicMillis() + SYNC_STALL_MILLIS;
  }

  void failIfStalled() {
    if (host.monotonicMillis() > stalledAtMillis) {
      fail(
          ErrorCode.RETRY.refusal(
              "its disk or its shards have made no progress for over "
                  + STALL_MILLIS / 1_000
                  + " s"));
    }
  }

  /** Notes work on a file thread, which the files must stay open for. */
  final <T> CompletableFuture<T> using(CompletableFuture<T> fileWork) {
    usedFiles = true;
    busyThreads++;
    return fileWork.whenComplete(
        (value, failure) -> {
          if (--busyThreads == 0 && ended()) {
            release();
          }
        });
  }

  /** The visit makes the shard look at the writes that it held back for the capture. */
  final void endCapture(int shard, Capture capture) {
    capture.close();
    host.onShard(shard, visited -> CompletableFuture.completedFuture(true));
  }

  final CompletableFuture<Boolean> onFiles(Runnable work) {
    return using(host.runOnFiles(work));
  }

  @Override
  protected void cleanUp() {
    if (busyThreads == 0) {
      release();
    }
  }

  private void release() {
    if (usedFiles) {
      host.runOnFiles(this::closeFiles).whenComplete((closed, failure) -> released.complete(true));
    } else {
      released.complete(true);
    }
  }

  static <T> CompletableFuture<List<T>> all(List<CompletableFuture<T>> futures) {
    return CompletableFuture.allOf(futures.toArray(CompletableFuture<?>[]::new))
        .thenApply(done -> futures.stream().map(CompletableFuture::join).toList());
  }
}
