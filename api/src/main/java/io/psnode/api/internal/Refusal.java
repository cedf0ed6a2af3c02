package io.psnode.api.internal;

import io.psnode.api.PsException;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;

/** A server's "no" to one request, on its way to the client. Expected, so it has no stack trace. */
public final class Refusal extends RuntimeException {
  private final ErrorCode code;
  private final String reason;

  Refusal(ErrorCode code, String reason) {
    super(reason, null, false, false);
    this.code = code;
    this.reason = reason;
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
