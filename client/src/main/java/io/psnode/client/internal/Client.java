package io.psnode.client.internal;

import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import java.time.Duration;

/** The client behind {@link PsClient}. */
public abstract class Client implements PsClient {
  public static Client connect(String seeds, ConnectOptions options) {
    throw new UnsupportedOperationException();
  }

  public static Client of(PsClient ps) {
    return (Client) ps;
  }

  public abstract <T> T call(String method, Object request, Class<T> result);

  public abstract <T> T call(String method, Object request, Class<T> result, Duration timeout);
}
