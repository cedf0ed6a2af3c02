package io.psnode.actors.settings;

import io.psnode.api.internal.HostPort;
import java.util.List;

/**
 * A node to contact in order to join a cluster.
 *
 * @param byClusterPort the address is its Artery port, as in {@code pekko.cluster.seed-nodes}
 */
public record Seed(HostPort address, boolean byClusterPort) {
  /** Reads {@code --seeds}. */
  public static List<Seed> parseList(String text) {
    return HostPort.parseList(text).stream().map(address -> new Seed(address, false)).toList();
  }

  @Override
  public String toString() {
    return byClusterPort ? "cluster port " + address : address.toString();
  }
}
