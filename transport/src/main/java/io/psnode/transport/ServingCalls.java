package io.psnode.transport;

/** The methods of CALL frames to and from replicas, with their JSON. */
public final class ServingCalls {
  /** {@link Nearest} to {@link Found}. Only replicas answer it. */
  public static final String NEAREST = "table.nearest";

  /** {@link Report} to {@link Calls.None}. A replica sends it to any node, once a second. */
  public static final String REPORT = "replica.report";

  public static final int MAX_K = 10_000;

  private ServingCalls() {}

  /**
   * A search in the table of this id.
   *
   * @param vector little-endian float32 values, in Base64
   * @param metric "dot" or "cosine"
   */
  public record Nearest(int id, String vector, int k, String metric) {}

  /** The best rows, best first. */
  public record Found(long[] ids, float[] scores) {}

  /**
   * How a replica is doing.
   *
   * @param run random for each process, since replicas on several machines may have one address
   * @param sequence counts the process's reports, which may reach different nodes
   * @param stopped whether it has ended in order, and need not be missed
   */
  public record Report(long run, long sequence, Status.Replica replica, boolean stopped) {}
}
