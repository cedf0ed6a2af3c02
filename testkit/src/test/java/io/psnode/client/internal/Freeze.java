package io.psnode.client.internal;

import io.psnode.client.PsClient;
import java.util.concurrent.CompletableFuture;

/** Stops a client's heartbeats until it is closed, as SIGSTOP would. */
public final class Freeze implements AutoCloseable {
  private final CompletableFuture<Boolean> thawed = new CompletableFuture<>();

  public Freeze(PsClient ps) {
    Client.of(ps).loop.threads.heartbeats.execute(thawed::join);
  }

  @Override
  public void close() {
    thawed.complete(true);
  }
}
