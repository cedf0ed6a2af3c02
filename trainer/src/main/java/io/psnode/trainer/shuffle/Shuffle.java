package io.psnode.trainer.shuffle;

import io.psnode.api.internal.Keys;
import io.psnode.trainer.dataset.Dataset;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/**
 * The order of the rows in every epoch: a function of the rows, the seed, the batch size and the
 * number of sync ranks. Immutable.
 *
 * <p>Blocks are distributed round-robin into <em>windows</em> that fit in memory, so each window
 * holds blocks from all over the files, however those are sorted. The rows of a window are then
 * shuffled among themselves. Data that fits in one window thus gets a uniform shuffle. Where
 * windows are too few to share among trainers, each is cut into several <em>pieces</em>.
 */
public final class Shuffle {
  /** 12 MB of parsed rows, or up to twice that where numbers add their buckets. */
  static final int WINDOW_ENTRIES = 1 << 20;

  private static final int FEWEST_PIECES = 16;
  private static final int FEWEST_BATCHES_IN_PIECE = 4;

  /** Batches {@code firstBatch} up to {@code endBatch} of a window. */
  public record Piece(int epoch, int window, int firstBatch, int endBatch) {
    public int batches() {
      return endBatch - firstBatch;
    }
  }

  private final Dataset data;
  private final long seed;
  private final int batchRows;
  private final int windows;
  private final int piecesInWindow;

  /**
   * Plans the epochs.
   *
   * @param ranks the ranks that take equal shares; 0 when pieces go to whoever asks
   */
  public Shuffle(Dataset data, long seed, int batchRows, int ranks) {
    this(data, seed, batchRows, ranks, WINDOW_ENTRIES);
  }

  Shuffle(Dataset data, long seed, int batchRows, int ranks, int windowEntries) {
    this.data = data;
    this.seed = seed;
    this.batchRows = batchRows;
    long entries = Math.max(1, data.entries());
    long batches = divideUp(data.rows(), batchRows);
    // A window holds several batches however large those are, or most batches would be short.
    long needed =
        Math.min(divideUp(entries, windowEntries), divideUp(batches, FEWEST_BATCHES_IN_PIECE));
    if (ranks == 0) {
      windows = (int) needed;
      long pieces = Math.min(FEWEST_PIECES, batches / FEWEST_BATCHES_IN_PIECE);
      piecesInWindow = (int) Math.max(1, pieces / windows);
    } else if (needed < ranks) {
      windows =
          IntStream.rangeClosed((int) needed, ranks)
              .filter(n -> ranks % n == 0)
              .min()
              .orElseThrow();
      piecesInWindow = ranks / windows;
    } else {
      windows = (int) divideUp(needed, ranks) * ranks;
      piecesInWindow = 1;
    }
  }

  /** How many pieces each epoch has. Some may be empty. */
  public int pieces() {
    return windows * piecesInWindow;
  }

  /** The pieces of an epoch, in order. */
  public List<Piece> epoch(int epoch) {
    long[] rows = new long[windows];
    for (int block = 0; block < data.blocks(); block++) {
      rows[windowOf(epoch, block)] += data.rowsIn(block);
    }
    List<Piece> pieces = new ArrayList<>();
    for (int window = 0; window < windows; window++) {
      long batches = divideUp(rows[window], batchRows);
      for (int piece = 0; piece < piecesInWindow; piece++) {
        int first = (int) (batches * piece / piecesInWindow);
        pieces.add(new Piece(epoch, window, first, (int) (batches * (piece + 1) / piecesInWindow)));
      }
    }
    return pieces;
  }

  /** Each round gives every window one block, and starts at a random window. */
  private int windowOf(int epoch, int block) {
    return (firstWindow(epoch, block / windows) + block % windows) % windows;
  }

  private int firstWindow(int epoch, int round) {
    return Math.floorMod(mix(epoch, round), windows);
  }

  List<Integer> blocks(int epoch, int window) {
    List<Integer> chosen = new ArrayList<>();
    for (int round = 0; round * windows < data.blocks(); round++) {
      int block = round * windows + Math.floorMod(window - firstWindow(epoch, round), windows);
      if (block < data.blocks()) {
        chosen.add(block);
      }
    }
    return chosen;
  }

  /** Uses {@link Random} because its algorithm is specified, and so the same on every JVM. */
  int[] order(int epoch, int window, int rows) {
    Random random = new Random(mix(epoch, -1L - window));
    int[] order = new int[rows];
    for (int row = 0; row < rows; row++) {
      int other = random.nextInt(row + 1);
      order[row] = order[other];
      order[other] = row;
    }
    return order;
  }

  Dataset data() {
    return data;
  }

  int batchRows() {
    return batchRows;
  }

  private long mix(int epoch, long index) {
    return Keys.hash(Keys.hash(Keys.hash(seed) + epoch) + index);
  }

  private static long divideUp(long count, long size) {
    return (count + size - 1) / size;
  }
}
