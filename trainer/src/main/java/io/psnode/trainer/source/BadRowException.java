package io.psnode.trainer.source;

/** Why one row cannot be used. Carries no stack, since a file may hold millions of such rows. */
public final class BadRowException extends RuntimeException {
  private final String reason;

  public BadRowException(String reason) {
    super(reason, null, false, false);
    this.reason = reason;
  }

  public String reason() {
    return reason;
  }
}
