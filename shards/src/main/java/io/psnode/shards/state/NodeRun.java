package io.psnode.shards.state;

import java.util.List;
import java.util.stream.Stream;

/**
 * One life of a node's process.
 *
 * @param number greater than that of any earlier run
 * @param previous the last run that its data folder had seen; 0 for none
 * @param intactSince the folder holds every write that was acknowledged from this run on
 * @param older the latest runs that the folder had seen before {@code previous}, newest first
 */
public record NodeRun(long number, long previous, long intactSince, List<Long> older) {
  private static final int MAX_OLDER = 32;

  /** That of a new data folder. */
  public static final NodeRun NONE = new NodeRun(0, 0, 0, List.of());

  /** A node without a data folder has a new id each time, and so just one run. */
  public static final NodeRun ONLY = new NodeRun(1, 0, 1, List.of());

  /** The run that follows this one in the same folder. */
  public NodeRun next(long wallMillis, boolean intact) {
    long next = Math.max(number + 1, wallMillis);
    List<Long> seen = Stream.concat(Stream.of(previous), older.stream()).limit(MAX_OLDER).toList();
    return new NodeRun(next, number, intact ? intactSince : next, seen);
  }

  /** Whether nothing that the node acknowledged in {@code earlier}, or since, is missing. */
  public boolean continues(NodeRun earlier) {
    return intactSince <= earlier.number && hasSeen(earlier.number);
  }

  /**
   * A folder that was put back from a backup has not seen the later runs. Comparing with {@code
   * previous} would show that only at its first start, of which the cluster may never hear. A run
   * that is too old to be listed counts as unseen: a needless doubt is reported, and a needless
   * trust would not be.
   */
  private boolean hasSeen(long run) {
    return run == previous || older.contains(run);
  }
}
