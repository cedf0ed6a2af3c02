package io.psnode.actors.peers;

import io.psnode.transport.Handshake.Hello;
import io.psnode.transport.Handshake.Welcome;
import org.jspecify.annotations.Nullable;

/** Who this node is, and whom it lets in. Thread-safe and never blocking. */
public interface Handshaker {
  /**
   * Answers a caller's first frame, or throws a {@code Refusal}.
   *
   * @param certified whether the caller showed a certificate that this node trusts
   */
  Welcome admit(Hello hello, boolean certified);

  /** What this node says when it dials another. */
  Hello peerHello();

  String clusterName();

  /** Null while the node belongs to no cluster. */
  @Nullable String clusterId();

  /** Why the node has not joined yet. */
  String waitingFor();
}
