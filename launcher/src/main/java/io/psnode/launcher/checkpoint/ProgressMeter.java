package io.psnode.launcher.checkpoint;

import io.psnode.client.PsClient;
import io.psnode.client.internal.CheckpointClient;
import io.psnode.launcher.cli.Output;
import java.time.Duration;
import java.util.Locale;
import java.util.function.LongConsumer;

/** Says every few seconds how many bytes a long command has moved. */
public final class ProgressMeter implements LongConsumer {
  private static final Duration PERIOD = Duration.ofSeconds(3);

  private final Output output;
  private final String verb;
  private long shownNanos = System.nanoTime();

  public ProgressMeter(Output output, String verb) {
    this.output = output;
    this.verb = verb;
  }

  CheckpointClient watching(PsClient ps) {
    return ((CheckpointClient) ps.checkpoints()).reportingTo(this);
  }

  @Override
  public void accept(long bytes) {
    if (System.nanoTime() - shownNanos >= PERIOD.toNanos()) {
      shownNanos = System.nanoTime();
      output.note(String.format(Locale.ROOT, "%s: %,d MB", verb, bytes / 1_000_000));
    }
  }
}
