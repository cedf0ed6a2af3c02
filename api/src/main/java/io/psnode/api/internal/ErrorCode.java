package io.psnode.api.internal;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import java.util.Locale;
import java.util.function.BiFunction;

/** Why a server refused something. The numbers and lower-case names are on the wire. */
public enum ErrorCode {
  /** Not now: fetch the layout and send the same thing again. Callers never see this one. */
  RETRY(1, PsException.Timeout::new),
  INVALID(2, PsException.Invalid::new),
  NOT_FOUND(3, PsException.NotFound::new),
  CONFLICT(4, PsException.Conflict::new),
  FULL(5, PsException.Full::new),
  SHARD_LOST(6, PsException.ShardLost::new),
  ROLLED_BACK(7, PsException.RolledBack::new),
  DROPPED(8, PsException.Dropped::new),
  DENIED(9, PsException.Denied::new),
  /** The shard no longer remembers whether it applied this write. */
  TOO_OLD(10, PsException::new),
  /** A held request ran out of time; the message names the ranks that it awaited. */
  WAITING(11, PsException.Timeout::new),
  FAILED(12, PsException::new);

  private final int number;

  @SuppressWarnings("ImmutableEnumChecker") // constructor references hold no state
  private final BiFunction<String, Outcome, PsException> constructor;

  ErrorCode(int number, BiFunction<String, Outcome, PsException> constructor) {
    this.number = number;
    this.constructor = constructor;
  }

  public int number() {
    return number;
  }

  public String wireName() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** A code from a later release reads as {@link #FAILED}. */
  public static ErrorCode ofNumber(int number) {
    for (ErrorCode code : values()) {
      if (code.number == number) {
        return code;
      }
    }
    return FAILED;
  }

  public static ErrorCode ofWireName(String name) {
    for (ErrorCode code : values()) {
      if (code.wireName().equals(name)) {
        return code;
      }
    }
    return FAILED;
  }

  public PsException exception(String message) {
    return exception(message, Outcome.NOT_APPLIED);
  }

  public PsException exception(String message, Outcome outcome) {
    return constructor.apply(message, outcome);
  }

  public Refusal refusal(String message) {
    return new Refusal(this, message);
  }
}
