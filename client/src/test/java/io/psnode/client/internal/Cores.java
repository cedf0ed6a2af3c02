package io.psnode.client.internal;

import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import java.time.Duration;

/** A client that believes it has so many cores, whatever the machine of the tests has. */
public final class Cores {
  private Cores() {}

  public static PsClient connect(int cores, String seeds, Duration timeout) {
    return new Client(Settings.of(seeds, ConnectOptions.defaults().timeout(timeout)), null, cores);
  }
}
