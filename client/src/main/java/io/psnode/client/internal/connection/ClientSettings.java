package io.psnode.client.internal.connection;

import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Section;
import io.psnode.client.ConnectOptions;
import java.io.Serializable;
import java.nio.file.Path;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What another JVM needs to connect as this client did. It says where the token is, never what.
 *
 * @param element how pulls and pushes travel
 * @param tokenVariable has the token if there is no file
 * @param trustedPem the certificates themselves, since the other JVM may not have their file
 */
public record ClientSettings(
    String seeds,
    Duration timeout,
    int element,
    @Nullable String tokenFile,
    String tokenVariable,
    @Nullable String tlsCa,
    @Nullable String trustedPem,
    boolean insecure,
    @Nullable String clusterName,
    String namespace)
    implements Serializable {
  private static final long serialVersionUID = 1;

  public static ClientSettings of(String seeds, ConnectOptions options) {
    return of(seeds, options, "PSNODE_TOKEN");
  }

  public static ClientSettings of(String seeds, ConnectOptions options, String tokenVariable) {
    HostPort.parseList(seeds);
    Path tokenFile = options.tokenFile();
    Path tlsCa = options.tlsCa();
    int element =
        switch (options.wireType()) {
          case FLOAT32 -> Section.FLOAT32;
          case FLOAT16 -> Section.FLOAT16;
          case BFLOAT16 -> Section.BFLOAT16;
        };
    return new ClientSettings(
        seeds,
        options.timeout(),
        element,
        tokenFile == null ? null : tokenFile.toString(),
        tokenVariable,
        tlsCa == null ? null : tlsCa.toString(),
        tlsCa == null ? null : ClientCredentials.readAuthority(tlsCa),
        options.insecure(),
        options.clusterName(),
        options.namespace());
  }
}
