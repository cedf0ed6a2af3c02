package io.psnode.testkit.internal;

import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Registers nothing itself, so it also shows that the check is on for the whole module. */
class ErrorLogCheckTest {
  private static final Logger LOG = LoggerFactory.getLogger(ErrorLogCheckTest.class);

  @Test
  @ExpectedError("declared")
  void anErrorFailsATestUnlessItIsDeclared() {
    LOG.error("a declared error");
    LOG.warn("a warning that says ERROR in its text");
    assertThatCode(ErrorLogCheck::check).doesNotThrowAnyException();

    LOG.error("a surprise");
    assertThatThrownBy(ErrorLogCheck::check).hasMessageContaining("a surprise");
  }

  @Test
  void soDoesAThreadThatDies() throws InterruptedException {
    Thread thread = new Thread(() -> Integer.parseInt("no number"));
    thread.start();
    thread.join();
    assertThatThrownBy(ErrorLogCheck::check).hasMessageContaining("NumberFormatException");
  }
}
