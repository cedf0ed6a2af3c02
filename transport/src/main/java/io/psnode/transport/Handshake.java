package io.psnode.transport;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The JSON of a connection's first frame and of its answer. */
public final class Handshake {
  public static final String CLIENT = "client";
  public static final String PEER = "peer";

  private Handshake() {}

  /**
   * Who is calling.
   *
   * @param role {@link #CLIENT} or {@link #PEER}
   * @param clusterName the name that the caller expects, if any
   * @param clusterId the id that the caller has seen before, if any
   * @param node set by peers
   */
  public record Hello(
      String role,
      @Nullable String token,
      @Nullable String clusterName,
      @Nullable String clusterId,
      @Nullable Node node) {
    @Override
    public String toString() {
      return "Hello[" + role + "]"; // keeps the token out of logs
    }
  }

  /**
   * Who answers.
   *
   * @param clusterId absent while the node belongs to no cluster
   */
  public record Welcome(
      String clusterName, @Nullable String clusterId, Node node, boolean readOnly) {}

  /**
   * One run of a node, and the settings that all members must share.
   *
   * @param id random for each run
   * @param address the advertised row port
   * @param clusterAddress the Artery address
   */
  public record Node(
      long id, String address, String clusterAddress, Map<String, String> settings) {}
}
