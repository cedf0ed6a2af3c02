package io.psnode.actors.membership;

import io.psnode.transport.Handshake;
import io.psnode.transport.Handshake.Welcome;

/** A seed's reply to the handshake of a node that is looking for a cluster. */
sealed interface SeedAnswer {
  /** Stands for the answer until the first call has ended. */
  Unknown PENDING = new Unknown("no answer yet");

  /** The seed is the calling node itself, under whatever name. */
  record Self() implements SeedAnswer {}

  /** The seed is another process with the caller's lasting id: one runs on a copied folder. */
  record Twin() implements SeedAnswer {}

  /** The seed belongs to no cluster. */
  record Outside() implements SeedAnswer {}

  /** The seed belongs to a cluster, and is looking for the other members itself. */
  record Returning(long node) implements SeedAnswer {}

  /** The seed is a member, and will have the caller. */
  record Member(Welcome welcome, Handshake.Side side) implements SeedAnswer {}

  /** The seed belongs to another cluster than the caller does. */
  record Foreign(String clusterId) implements SeedAnswer {}

  /** The seed is a member, and refuses the caller for good. */
  record Refused(String reason) implements SeedAnswer {}

  /** Nothing can be concluded yet. {@code down} says that nothing listens on the seed's port. */
  record Unknown(String reason, boolean down) implements SeedAnswer {
    Unknown(String reason) {
      this(reason, false);
    }
  }
}
