package io.psnode.actors.membership;

import io.psnode.transport.Handshake.Welcome;

/** What a seed said when a node that looks for a cluster called on it. */
sealed interface SeedAnswer {
  /** The seed is the calling node itself, under whatever name. */
  record Self() implements SeedAnswer {}

  /** The seed belongs to no cluster. */
  record Outside() implements SeedAnswer {}

  /** The seed is a member, and will have the caller. */
  record Member(Welcome welcome) implements SeedAnswer {}

  /** The seed is a member, and will never have the caller. */
  record Refused(String reason) implements SeedAnswer {}

  /** Nothing can be concluded yet. */
  record Unknown(String reason) implements SeedAnswer {}
}
