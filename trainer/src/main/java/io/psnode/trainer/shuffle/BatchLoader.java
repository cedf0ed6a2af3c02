package io.psnode.trainer.shuffle;

import io.psnode.trainer.dataset.Batcher;
import io.psnode.trainer.dataset.DaemonThreads;
import io.psnode.trainer.dataset.MiniBatch;
import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.shuffle.Shuffle.Piece;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import org.jspecify.annotations.Nullable;

/** Parses one worker's next piece on a thread of its own, while the worker trains on the last. */
public final class BatchLoader implements AutoCloseable {
  private final Shuffle shuffle;
  private final ExecutorService thread = DaemonThreads.threads("ps-node-loader", 1);
  private @Nullable Piece expected;
  private CompletableFuture<List<MiniBatch>> ahead = new CompletableFuture<>();

  // Only the loader's thread touches these.
  private final Batcher batcher = new Batcher();
  private final ParsedRows rows = new ParsedRows(0);
  private List<Integer> parsed = List.of();
  private @Nullable Piece ordered;
  private int[] order = new int[0];

  public BatchLoader(Shuffle shuffle) {
    this.shuffle = shuffle;
  }

  /** Returns the batches of a piece, and starts on the piece that is likely to follow. */
  public List<MiniBatch> load(Piece piece, @Nullable Piece likelyNext) {
    if (!piece.equals(expected)) {
      ahead.cancel(false);
      ahead = start(piece);
    }
    List<MiniBatch> batches = DaemonThreads.await(ahead);
    expected = likelyNext;
    if (likelyNext != null) {
      ahead = start(likelyNext);
    }
    return batches;
  }

  private CompletableFuture<List<MiniBatch>> start(Piece piece) {
    return CompletableFuture.supplyAsync(() -> batches(piece), thread);
  }

  private List<MiniBatch> batches(Piece piece) {
    if (ordered == null || ordered.epoch() != piece.epoch() || ordered.window() != piece.window()) {
      ordered = null;
      parse(shuffle.blocks(piece.epoch(), piece.window()));
      order = shuffle.order(piece.epoch(), piece.window(), rows.count());
      ordered = piece;
    }
    List<MiniBatch> batches = new ArrayList<>();
    for (int batch = piece.firstBatch(); batch < piece.endBatch(); batch++) {
      int from = batch * shuffle.batchRows();
      int to = Math.min(from + shuffle.batchRows(), order.length);
      batches.add(batcher.gather(rows, order, from, to));
    }
    return batches;
  }

  /** Data of one window has the same blocks in every epoch, and is parsed only once. */
  private void parse(List<Integer> blocks) {
    if (!blocks.equals(parsed)) {
      parsed = List.of();
      rows.clear();
      blocks.forEach(block -> shuffle.data().read(block, rows));
      parsed = blocks;
    }
  }

  @Override
  public void close() {
    ahead.cancel(false);
    thread.shutdown();
  }
}
