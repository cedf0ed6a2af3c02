package io.psnode.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;

/** Assertions on failed calls. */
final class Failures {
  private Failures() {}

  static void assertFails(
      ThrowingCallable call, Class<? extends PsException> type, Outcome outcome, String message) {
    PsException failure = catchThrowableOfType(PsException.class, call);
    assertThat(failure).isExactlyInstanceOf(type).hasMessageContaining(message);
    assertThat(failure.outcome()).isEqualTo(outcome);
  }
}
