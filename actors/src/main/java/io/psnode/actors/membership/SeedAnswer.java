package io.psnode.actors.membership;

import io.psnode.transport.Handshake.Welcome;

/** A seed's reply to the handshake of a node that is looking for a cluster. */
sealed interface SeedAnswer {
  /** The seed is the calling node itself, under whatever name. */
  record Self() implements SeedAnswer {}

  /** The seed belongs to no cluster. */
  record Outside() implements SeedAnswer {}

  /** The seed is a member, and accepts the caller. */
  record Member(Welcome welcome) implements SeedAnswer {}

  /** The seed is a member, and refuses the caller for good. */
  record Refused(String reason) implements SeedAnswer {}

  /** Nothing can be concluded yet. */
  record Unknown(String reason) implements SeedAnswer {}
}
