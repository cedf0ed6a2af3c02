package io.psnode.actors.peers;

import io.psnode.transport.Handshake.Hello;
import io.psnode.transport.Handshake.Welcome;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * This node's side of the handshake on the row port: its identity, and which clients and peers it
 * admits. Thread-safe and never blocking.
 */
public interface Handshaker {
  /**
   * Answers a caller's first frame, or throws a {@code Refusal}.
   *
   * @param certified whether the caller showed a certificate that this node trusts
   */
  Welcome admit(Hello hello, boolean certified);

  /** Whether the token of a client that was admitted still has the rights that it had then. */
  boolean stillAdmits(Hello hello, Welcome welcome);

  /**
   * What is amiss with this node's certificate, tokens or settings. Each reads on from the node's
   * name.
   */
  List<String> warnings();

  /** The first frame that this node sends when it connects to another. */
  Hello peerHello();

  String clusterName();

  /** Null while the node belongs to no cluster. */
  @Nullable String clusterId();

  /** Why the node is no member just now; empty if it is one. */
  String waitingFor();
}
