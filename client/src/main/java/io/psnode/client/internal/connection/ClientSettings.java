package io.psnode.client.internal.connection;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Section;
import io.psnode.client.ConnectOptions;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What another JVM needs to connect as this client did. It says where the token is, never what.
 *
 * @param element how pulls and pushes travel
 * @param trustedPem the certificates themselves, since the other JVM may not have their file
 */
public record ClientSettings(
    String seeds,
    Duration timeout,
    int element,
    @Nullable String tokenFile,
    @Nullable String trustedPem,
    @Nullable String clusterName,
    String namespace)
    implements Serializable {
  private static final long serialVersionUID = 1;
  private static final int MAX_TOKEN_BYTES = 4 << 10;
  private static final int MAX_PEM_BYTES = 4 << 20;

  public static ClientSettings of(String seeds, ConnectOptions options) {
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
        tlsCa == null ? null : new String(read("TLS CA", tlsCa, MAX_PEM_BYTES), ISO_8859_1),
        options.clusterName(),
        options.namespace());
  }

  @Nullable String readToken() {
    if (tokenFile == null) {
      String token = System.getenv("PSNODE_TOKEN");
      return token == null || token.isBlank() ? null : token.strip();
    }
    byte[] bytes = read("token", Path.of(tokenFile), MAX_TOKEN_BYTES);
    String token = new String(bytes, UTF_8).strip();
    if (token.lines().count() != 1) {
      throw ErrorCode.INVALID.exception(
          "the token file " + tokenFile + " must hold one token, on one line");
    }
    return token;
  }

  private static byte[] read(String what, Path file, int maxBytes) {
    try (var in = Files.newInputStream(file)) {
      byte[] bytes = in.readNBytes(maxBytes + 1);
      if (bytes.length > maxBytes) {
        throw ErrorCode.INVALID.exception(
            "the " + what + " file " + file + " is longer than " + maxBytes + " bytes");
      }
      return bytes;
    } catch (IOException e) {
      throw ErrorCode.INVALID.exception("cannot read the " + what + " file " + file + ": " + e);
    }
  }
}
