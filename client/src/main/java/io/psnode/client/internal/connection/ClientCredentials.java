package io.psnode.client.internal.connection;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.transport.Handshake.Hello;
import io.psnode.transport.TokenRules;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;

/**
 * A client's token and the authorities that it trusts. Their files are read again for each new
 * connection, so that a client outlasts a rotation. Thread-safe.
 */
final class ClientCredentials {
  private static final int MAX_PEM_BYTES = 4 << 20;

  private final boolean insecure;
  private final @Nullable Path tokenFile;
  private final @Nullable Path authorityFile;
  private final Map<HostPort, String> ownerTokens = new HashMap<>();
  private @Nullable String token;
  private @Nullable String trustedPem;
  private @Nullable SSLContext tls;

  ClientCredentials(ClientSettings settings) {
    insecure =
        settings.insecure()
            || List.of("true", "yes", "on", "1")
                .contains(variable("PSNODE_INSECURE").toLowerCase(Locale.ROOT));
    String named = settings.tokenFile();
    tokenFile = named == null ? null : Path.of(named);
    List<String> inVariable = TokenRules.tokensIn(variable(settings.tokenVariable()));
    token = tokenFile != null ? readToken(tokenFile) : inVariable.stream().findFirst().orElse(null);
    trustedPem = settings.trustedPem();
    tls = trustedPem == null ? null : TlsSocket.trusting(trustedPem);
    authorityFile = ifItHolds(settings.tlsCa(), trustedPem);
  }

  private static String variable(String name) {
    return Objects.requireNonNullElse(System.getenv(name), "").strip();
  }

  /** On the machine to which a table was shipped, that path may be missing or another file. */
  private static @Nullable Path ifItHolds(@Nullable String name, @Nullable String pem) {
    Path file = name == null ? null : Path.of(name);
    try {
      return file != null && Files.isRegularFile(file) && readAuthority(file).equals(pem)
          ? file
          : null;
    } catch (PsException.Invalid unreadable) {
      return null;
    }
  }

  /** Keeps the last good token while its file is being replaced, or is gone. */
  synchronized @Nullable String tokenFor(HostPort node) {
    if (tokenFile != null && Files.isRegularFile(tokenFile)) {
      try {
        token = readToken(tokenFile);
      } catch (PsException.Invalid unusable) {
        ClientLog.warn("Going on with the former token: " + unusable.getMessage());
      }
    }
    return ownerTokens.containsKey(node) ? ownerTokens.get(node) : token;
  }

  /** Null without TLS. */
  synchronized @Nullable SSLContext tls() {
    if (authorityFile != null && Files.isRegularFile(authorityFile)) {
      try {
        String pem = readAuthority(authorityFile);
        if (!pem.equals(trustedPem)) {
          tls = TlsSocket.trusting(pem);
          trustedPem = pem;
        }
      } catch (PsException.Invalid unusable) {
        ClientLog.warn("Going on with the former authorities: " + unusable.getMessage());
      }
    }
    return tls;
  }

  /** Throws a {@code Refusal} if sending {@code hello} there would show the token to a network. */
  synchronized void requireSafe(Hello hello, InetAddress to) {
    if (!insecure && TokenRules.exposesToken(hello, tls != null, to)) {
      throw ErrorCode.DENIED.refusal(
          "it was not dialled, since the token would leave this machine in the clear. Give"
              + " --tls-ca (tlsCa in Java), or --insecure (or PSNODE_INSECURE=true) on a network"
              + " that you trust");
    }
  }

  /** Returns whether the refusal names a token file of an owner-only node, and that is ours. */
  synchronized boolean learnOwnerToken(HostPort node, InetAddress dialled, String refusal) {
    Path file = TokenRules.ownerFileIn(refusal, dialled, node.port()).orElse(null);
    if (file == null || !Files.isRegularFile(file)) {
      return false;
    }
    try {
      List<String> lines = linesOf(file);
      boolean marked = lines.indexOf(TokenRules.ownerFileMark(node.port())) == 1;
      if (marked) {
        ownerTokens.put(node, lines.get(0));
      }
      return marked;
    } catch (PsException.Invalid anotherUsers) {
      return false;
    }
  }

  private static List<String> linesOf(Path file) {
    return TokenRules.tokensIn(new String(read("token", file, TokenRules.MAX_FILE_BYTES), UTF_8));
  }

  private static String readToken(Path file) {
    List<String> tokens = linesOf(file);
    if (tokens.isEmpty() || tokens.size() > TokenRules.MAX_IN_A_FILE) {
      throw ErrorCode.INVALID.exception(
          "the token file " + file + " must hold one token, or two lines during a rotation");
    }
    return tokens.get(0);
  }

  static String readAuthority(Path file) {
    return new String(read("TLS CA", file, MAX_PEM_BYTES), ISO_8859_1);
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
