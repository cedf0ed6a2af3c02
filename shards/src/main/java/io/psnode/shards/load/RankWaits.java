package io.psnode.shards.load;

import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;

/** How the ranks of one group spent the last five to ten seconds: waiting, or being waited for. */
public final class RankWaits {
  private static final long WINDOW_MILLIS = 5_000;

  /** Over less time than this, the order in which ranks started would decide the shares. */
  private static final long LEAST_MILLIS = 2_000;

  /**
   * Shares of the time, from 0 to 1.
   *
   * @param waiting in which this rank waited for others
   * @param awaited in which the other ranks, on average, waited for this one
   */
  public record Shares(double waiting, double awaited) {
    public static final Shares NONE = new Shares(0, 0);
  }

  private static final class Window {
    long millis;
    double[] waiting = {};
    double[] awaited = {};

    /** A group of no fixed size gains ranks. */
    void growTo(int ranks) {
      if (waiting.length < ranks) {
        waiting = Arrays.copyOf(waiting, ranks);
        awaited = Arrays.copyOf(awaited, ranks);
      }
    }
  }

  private Window earlier = new Window();
  private Window current = new Window();

  /** For {@code millis}, the {@code waiting} waited for the {@code awaited}, of so many at work. */
  public void add(long millis, BitSet waiting, BitSet awaited, int atWork) {
    if (current.millis >= WINDOW_MILLIS) {
      earlier = current;
      current = new Window();
    }
    current.millis += millis;
    current.growTo(Math.max(waiting.length(), awaited.length()));
    double meanWait = (double) millis * waiting.cardinality() / Math.max(1, atWork - 1);
    waiting.stream().forEach(rank -> current.waiting[rank] += millis);
    awaited.stream().forEach(rank -> current.awaited[rank] += meanWait);
  }

  public List<Shares> shares(int ranks) {
    earlier.growTo(ranks);
    current.growTo(ranks);
    long millis = earlier.millis + current.millis;
    return IntStream.range(0, ranks)
        .mapToObj(
            rank ->
                millis < LEAST_MILLIS
                    ? Shares.NONE
                    : new Shares(
                        rounded((earlier.waiting[rank] + current.waiting[rank]) / millis),
                        rounded((earlier.awaited[rank] + current.awaited[rank]) / millis)))
        .toList();
  }

  private static double rounded(double share) {
    return Math.rint(1_000 * share) / 1_000;
  }
}
