package io.psnode.testkit.internal;

import static java.nio.file.StandardOpenOption.APPEND;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;

/** The check is on in this module, and knows the format of a node's log. */
class LauncherErrorLogTest {
  @Test
  @ExpectedError("declared")
  void errorsInThisJvmAreFound() {
    LoggerFactory.getLogger(getClass()).error("a declared error");
    assertThatCode(ErrorLogCheck::check).doesNotThrowAnyException();

    LoggerFactory.getLogger(getClass()).error("a surprise");
    assertThatThrownBy(ErrorLogCheck::check).hasMessageContaining("a surprise");
  }

  @Test
  void errorsInTheLogOfAProcessAreFoundOnce() throws IOException {
    Path log = Files.writeString(Path.of("target", "watched.log"), "2025-01-02 03:04:05.678 ERR");
    ErrorLogCheck.watch(log);
    assertThatCode(ErrorLogCheck::check).doesNotThrowAnyException();

    Files.writeString(log, "OR a surprise\n", APPEND);
    assertThatThrownBy(ErrorLogCheck::check).hasMessageContaining("a surprise");
    assertThatCode(ErrorLogCheck::check).doesNotThrowAnyException();
  }
}
