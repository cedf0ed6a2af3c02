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
   * @param namespace that a client's calls work in; absent for the default one
   */
  public record Hello(
      String role,
      @Nullable String token,
      @Nullable String clusterName,
      @Nullable String clusterId,
      @Nullable Node node,
      @Nullable String namespace) {
    public Hello(
        String role,
        @Nullable String token,
        @Nullable String clusterName,
        @Nullable String clusterId,
        @Nullable Node node) {
      this(role, token, clusterName, clusterId, node, null);
    }

    @Override
    public String toString() {
      return "Hello[" + role + "]"; // keeps the token out of logs
    }
  }

  /**
   * Who answers.
   *
   * @param clusterId absent while the node belongs to no cluster
   * @param namespace repeats the caller's. A server that knows no namespaces leaves it out
   */
  public record Welcome(
      String clusterName,
      @Nullable String clusterId,
      Node node,
      boolean readOnly,
      @Nullable String namespace) {
    public Welcome(String clusterName, @Nullable String clusterId, Node node, boolean readOnly) {
      this(clusterName, clusterId, node, readOnly, null);
    }
  }

  /**
   * A node, and the settings that all members must share.
   *
   * @param id lasts as long as the node's data folder, or without one as its process
   * @param address the advertised row port
   * @param clusterAddress the Artery address
   * @param standing only between peers; the first release has none
   */
  public record Node(
      long id,
      String address,
      String clusterAddress,
      Map<String, String> settings,
      @Nullable Standing standing) {
    public Node(long id, String address, String clusterAddress, Map<String, String> settings) {
      this(id, address, clusterAddress, settings, null);
    }
  }

  /**
   * Where a node stands in its cluster just now.
   *
   * @param run random for each process
   * @param incarnation random for each attempt to be a member
   * @param side absent while the node is no member
   */
  public record Standing(long run, long incarnation, @Nullable Side side) {}

  /**
   * The members that a member reaches, itself included.
   *
   * @param quorum whether they hold a quorum of the voters
   * @param leader the incarnation of the oldest of them
   * @param listsCaller in an answer, whether the member takes the caller's incarnation for a member
   * @param reachesCaller and whether it counts that among its side
   */
  public record Side(
      boolean quorum, int size, long leader, boolean listsCaller, boolean reachesCaller) {}
}
