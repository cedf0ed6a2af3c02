package io.psnode.shards.state;

/**
 * One life of a node's process.
 *
 * @param number greater than that of any earlier run
 * @param previous the last run that its data folder had seen; 0 for none
 * @param intactSince the folder holds every write that was acknowledged from this run on
 */
public record NodeRun(long number, long previous, long intactSince) {
  /** A node without a data folder has a new id each time, and so just one run. */
  public static final NodeRun ONLY = new NodeRun(1, 0, 1);

  /** Whether nothing that the node acknowledged in {@code earlier}, or since, is missing. */
  public boolean continues(NodeRun earlier) {
    // A folder that was put back from a backup has not seen the later runs.
    return intactSince <= earlier.number && earlier.number <= previous;
  }
}
