package io.psnode.client.internal;

import io.psnode.api.Outcome;
import io.psnode.api.internal.ErrorCode;
import io.psnode.transport.CheckpointCalls;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.function.LongConsumer;

/** Awaits requests that the servers may take long over, such as a save or a clone. */
record ServerJobs(Client client, Duration timeout, LongConsumer bytesDone) {
  private static final SecureRandom RANDOM = new SecureRandom();

  static long newRequestId() {
    return RANDOM.nextLong() | 1;
  }

  /** The server holds each request for up to a second, so this does not spin. */
  CheckpointCalls.Progress await(String method, Object request) {
    long bytes = 0;
    long progressNanos = System.nanoTime();
    while (true) {
      CheckpointCalls.Progress progress =
          client.call(method, request, CheckpointCalls.Progress.class);
      if (progress.done() || progress.checkpoint() != null) {
        return progress;
      }
      if (progress.bytes() != bytes) {
        bytes = progress.bytes();
        progressNanos = System.nanoTime();
        bytesDone.accept(bytes);
      } else if (System.nanoTime() - progressNanos > timeout.toNanos()) {
        throw ErrorCode.WAITING.exception(
            "%s made no progress for %d s, waiting for %s; it may still finish"
                .formatted(method, timeout.toSeconds(), progress.awaited()),
            Outcome.UNKNOWN);
      }
    }
  }
}
