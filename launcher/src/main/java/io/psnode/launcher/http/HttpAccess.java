package io.psnode.launcher.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.util.NetUtil;
import io.psnode.actors.settings.ListenAddress;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Tokens;
import java.util.Base64;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Who may use the HTTP port. Each check gives the refusal, or nothing. */
final class HttpAccess {
  /** A Prometheus or a supervisor runs as a user of its own. */
  private static final Set<String> FOR_ANY_USER =
      Set.of("/health/live", "/health/ready", "/metrics");

  private final NodeSettings settings;
  private final boolean checksHost;

  HttpAccess(NodeSettings settings) {
    this.settings = settings;
    // Under TLS the browser itself refuses a name that is not in the certificate.
    this.checksHost = settings.tls == null && ListenAddress.resolve(settings).isLoopbackAddress();
  }

  /**
   * A web page can point its own name at 127.0.0.1, and then read the answers of a node on the
   * visitor's machine (DNS rebinding). Its requests give themselves away by that name.
   */
  Optional<Response> checkHost(Request request) {
    String header = request.headers().get("Host");
    return !checksHost || header == null || isOurs(header)
        ? Optional.empty()
        : Optional.of(
            Response.text(
                403, "this node is on loopback, and answers only to its --host or to localhost"));
  }

  private boolean isOurs(String header) {
    String host = header.strip().toLowerCase(Locale.ROOT).replaceFirst("\\.?(:[0-9]*)?$", "");
    return host.equals("localhost")
        || host.endsWith(".localhost")
        || host.equalsIgnoreCase(settings.host)
        || host.equalsIgnoreCase(settings.listenHost())
        || NetUtil.isValidIpV4Address(host)
        || NetUtil.isValidIpV6Address(host);
  }

  /** Whether a node that keeps other users out answers this request of theirs nonetheless. */
  static boolean isForAnyUser(Request request) {
    return FOR_ANY_USER.contains(request.path());
  }

  /** Either token will do. */
  Optional<Response> checkToken(Request request) {
    String token = tokenIn(request.headers().get("Authorization"));
    return settings.tokens.accessOf(token) != Tokens.Access.NONE
        ? Optional.empty()
        : Optional.of(
            Response.text(401, "send a token, as a bearer token or as the password")
                .withHeader("WWW-Authenticate", "Basic realm=\"ps-node\""));
  }

  /** Programs send a bearer token. Browsers can only ask for a password, under any user name. */
  private static @Nullable String tokenIn(@Nullable String authorization) {
    String[] parts = authorization == null ? new String[0] : authorization.strip().split(" +", 2);
    if (parts.length == 2 && parts[0].equalsIgnoreCase("Bearer")) {
      return parts[1];
    }
    if (parts.length == 2 && parts[0].equalsIgnoreCase("Basic")) {
      try {
        String userAndPassword = new String(Base64.getDecoder().decode(parts[1]), UTF_8);
        return userAndPassword.substring(userAndPassword.indexOf(':') + 1);
      } catch (IllegalArgumentException notBase64) {
        return null;
      }
    }
    return null;
  }
}
