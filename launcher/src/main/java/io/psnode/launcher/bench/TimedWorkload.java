package io.psnode.launcher.bench;

import io.psnode.client.PsClient;
import java.util.function.IntConsumer;

/** Tables that are ready, and batches that were made before any timing. */
interface TimedWorkload {
  /** The rows that one step trains or reads. */
  int rowsPerStep();

  /** How often each of those rows crosses the wire in a step. */
  default int movesPerRow() {
    return 2;
  }

  /** One client's step, which takes the step's number. */
  IntConsumer stepOf(PsClient ps);
}
