package io.psnode.trainer.data;

/** Why one row cannot be used. Carries no stack, since a file may hold millions of such rows. */
final class BadRowException extends RuntimeException {
  private final String reason;

  BadRowException(String reason) {
    super(reason, null, false, false);
    this.reason = reason;
  }

  String reason() {
    return reason;
  }
}
