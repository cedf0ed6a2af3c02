package io.psnode.trainer.run;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.ByteArrayOutputStream;
import java.io.PrintWriter;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class ProgressTest {
  private final ByteArrayOutputStream shown = new ByteArrayOutputStream();
  private final PrintWriter out = new PrintWriter(shown, true, UTF_8);

  @Test
  void aLogGetsPlainLines() {
    try (Progress progress = new Progress(out, false, Duration.ZERO)) {
      progress.stepped(1, 4, 100, 0.7);
      progress.stepped(2, 4, 100, 0.5);
    }
    assertThat(shown.toString(UTF_8))
        .matches("training 50%: [\\d,]+ rows/s, loss 0.6000, \\d+:\\d\\d left\\R");
  }

  @Test
  void aTerminalGetsABarThatIsRedrawnInPlace() {
    try (Progress progress = new Progress(out, true, Duration.ZERO)) {
      progress.stepped(1, 4, 100, 0.7);
      progress.stepped(2, 4, 100, 0.5);
      await()
          .atMost(Duration.ofMinutes(1))
          .untilAsserted(
              () ->
                  assertThat(shown.toString(UTF_8))
                      .contains("\rtraining 50% [==========          ]", "loss 0.6000", "left")
                      .doesNotContain("\n"));
    }
  }
}
