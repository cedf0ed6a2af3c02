package io.psnode.launcher.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import io.psnode.actors.node.Node;
import io.psnode.actors.settings.Tokens;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.Json;
import java.io.IOException;
import java.util.Base64;
import java.util.Map;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What the HTTP port answers. It is read-only, and everything but the probes needs a token. */
final class Routes implements HttpHandler {
  private static final long STATUS_PATIENCE_SECONDS = 10;

  private final Node node;
  private final Tokens tokens;
  private final Map<String, Supplier<Response>> probes;
  private final Map<String, Supplier<Response>> guarded;

  Routes(Node node, Tokens tokens) {
    this.node = node;
    this.tokens = tokens;
    this.probes =
        Map.of("/health/live", () -> Response.text(200, "live"), "/health/ready", this::ready);
    this.guarded = Map.of("/api/status", this::status, "/metrics", new Metrics(node)::scrape);
  }

  @Override
  public void handle(HttpExchange exchange) throws IOException {
    try (exchange) {
      Response response = route(exchange);
      exchange.getResponseHeaders().set("Content-Type", response.type());
      exchange.getResponseHeaders().set("X-Content-Type-Options", "nosniff");
      exchange.getResponseHeaders().set("Cache-Control", "no-store");
      exchange.getResponseHeaders().set("Content-Security-Policy", Dashboard.CONTENT_POLICY);
      if (exchange.getRequestMethod().equals("HEAD")) {
        exchange.sendResponseHeaders(response.code(), -1);
      } else {
        exchange.sendResponseHeaders(response.code(), response.body().length);
        exchange.getResponseBody().write(response.body());
      }
    }
  }

  private Response route(HttpExchange exchange) {
    String method = exchange.getRequestMethod();
    if (!method.equals("GET") && !method.equals("HEAD")) {
      exchange.getResponseHeaders().set("Allow", "GET, HEAD");
      return Response.text(405, "this port is read-only");
    }
    String path = String.valueOf(exchange.getRequestURI().getPath());
    Supplier<Response> probe = probes.get(path);
    if (probe != null) {
      return probe.get();
    }
    String token = tokenIn(exchange.getRequestHeaders().getFirst("Authorization"));
    if (tokens.accessOf(token) == Tokens.Access.NONE) {
      exchange.getResponseHeaders().set("WWW-Authenticate", "Basic realm=\"ps-node\"");
      return Response.text(401, "send a token, as a bearer token or as the password");
    }
    return guarded.getOrDefault(path, () -> file(path)).get();
  }

  private static Response file(String path) {
    Response file = Dashboard.find(path);
    return file != null
        ? file
        : Response.text(404, "no such page; try /, /metrics, /api/status or /health/ready");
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

  private Response ready() {
    return node.ready() ? Response.text(200, "ready") : Response.text(503, "not ready");
  }

  private Response status() {
    try {
      Object status =
          node.runtime()
              .status(false)
              .toCompletableFuture()
              .orTimeout(STATUS_PATIENCE_SECONDS, TimeUnit.SECONDS)
              .join();
      return new Response(200, "application/json", Json.write(status));
    } catch (CompletionException e) {
      return Response.text(503, "no status from the members: " + Refusal.of(e).getMessage());
    }
  }
}
