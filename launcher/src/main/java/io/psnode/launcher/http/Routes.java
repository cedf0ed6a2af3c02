package io.psnode.launcher.http;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.psnode.actors.node.Node;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.Json;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/**
 * What the HTTP port answers. It is read-only, and everything but the probes needs a token. Probes
 * are answered at once, so they never queue behind a request that waits for a silent member.
 */
final class Routes {
  private static final long STATUS_PATIENCE_SECONDS = 10;

  private final Node node;
  private final HttpAccess access;
  private final Executor workers;
  private final Map<String, Supplier<Response>> probes;
  private final Map<String, Supplier<Response>> guarded;

  Routes(Node node, NodeSettings settings, Executor workers) {
    this.node = node;
    this.access = new HttpAccess(settings);
    this.workers = workers;
    this.probes =
        Map.of("/health/live", () -> Response.text(200, "live"), "/health/ready", this::ready);
    this.guarded =
        Map.of("/api/status", this::status, "/metrics", new Metrics(node, settings)::scrape);
  }

  CompletableFuture<Response> answer(Request request) {
    String path = request.path();
    Optional<Response> atOnce =
        access
            .checkHost(request)
            .or(() -> checkMethod(request))
            .or(() -> Optional.ofNullable(probes.get(path)).map(Supplier::get))
            .or(() -> access.checkToken(request));
    if (atOnce.isPresent()) {
      return completedFuture(atOnce.get());
    }
    try {
      return CompletableFuture.supplyAsync(guarded.getOrDefault(path, () -> file(path)), workers);
    } catch (RejectedExecutionException full) {
      return completedFuture(Response.text(503, "too many requests at once"));
    }
  }

  private static Optional<Response> checkMethod(Request request) {
    return request.method().equals("GET") || request.method().equals("HEAD")
        ? Optional.empty()
        : Optional.of(
            Response.text(405, "this port is read-only").withHeader("Allow", "GET, HEAD"));
  }

  private static Response file(String path) {
    Response file = Dashboard.find(path);
    return file != null
        ? file
        : Response.text(404, "no such page; try /, /metrics, /api/status or /health/ready");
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
