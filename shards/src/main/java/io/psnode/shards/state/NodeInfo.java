package io.psnode.shards.state;

/**
 * A node's identity and settings, for one run of its process.
 *
 * @param id random for each run
 * @param address its advertised row port
 * @param server false for a scheduler, which holds no rows
 * @param leaving it wants to hand over its shards and stop
 */
public record NodeInfo(
    long id,
    String address,
    String host,
    String name,
    String label,
    boolean server,
    Policy policy,
    boolean leaving) {
  public NodeInfo asLeaving() {
    return new NodeInfo(id, address, host, name, label, server, policy, true);
  }

  /** How the log and the list of events name it. */
  public String describe() {
    return (server ? "server " : "scheduler ") + address;
  }
}
