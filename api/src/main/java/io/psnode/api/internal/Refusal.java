package io.psnode.api.internal;

import io.psnode.api.PsException;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;

/**
 * An error that a server answers a request with. It is an expected result, so it has no stack
 * trace.
 */
public final class Refusal extends RuntimeException {
  private final ErrorCode code;
  private final String reason;
  private final boolean damage;

  Refusal(ErrorCode code, String reason) {
    this(code, reason, false);
  }

  private Refusal(ErrorCode code, String reason, boolean damage) {
    super(reason, null, false, false);
    this.code = code;
    this.reason = reason;
    this.damage = damage;
  }

  /** A stored file is missing or wrong, so reading it again will not help. */
  public static Refusal damage(String reason) {
    return new Refusal(ErrorCode.FAILED, reason, true);
  }

  /**
   * Whether {@link #damage} made it. The mark is local: it is not sent to other nodes or clients.
   */
  public boolean isDamage() {
    return damage;
  }

  /** What to tell a client whose request ended in {@code failure}. */
  public static Refusal of(Throwable failure) {
    Throwable cause = failure.getCause();
    if (cause != null
        && (failure instanceof CompletionException || failure instanceof ExecutionException)) {
      return of(cause);
    }
    if (failure instanceof Refusal refusal) {
      return refusal;
    }
    return failure instanceof PsException.Invalid
        ? ErrorCode.INVALID.refusal(String.valueOf(failure.getMessage()))
        : ErrorCode.FAILED.refusal(failure.toString());
  }

  public ErrorCode code() {
    return code;
  }

  @Override
  public String getMessage() {
    return reason;
  }
}
