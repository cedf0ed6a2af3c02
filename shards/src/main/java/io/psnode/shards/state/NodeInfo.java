package io.psnode.shards.state;

/**
 * A server or scheduler, as it describes itself.
 *
 * @param id random, and as lasting as its data folder; without one, as its process
 * @param address its advertised row port
 * @param server false for a scheduler, which holds no rows
 * @param durable whether it has a data folder, and so may be back after its process has ended
 * @param leaving it wants to hand over its shards and stop
 * @param diskFault why its disk takes no writes; empty if it does
 */
public record NodeInfo(
    long id,
    NodeRun run,
    String address,
    String host,
    String name,
    String label,
    boolean server,
    boolean durable,
    Policy policy,
    boolean leaving,
    String diskFault) {
  public NodeInfo asLeaving() {
    return new NodeInfo(
        id, run, address, host, name, label, server, durable, policy, true, diskFault);
  }

  public NodeInfo withDiskFault(String fault) {
    return new NodeInfo(
        id, run, address, host, name, label, server, durable, policy, leaving, fault);
  }

  /** Whether it is willing and able to take on copies and a vote. */
  public boolean available() {
    return !leaving && diskFault.isEmpty();
  }

  /** How the log and the list of events name it. */
  public String describe() {
    return (server ? "server " : "scheduler ") + address;
  }
}
