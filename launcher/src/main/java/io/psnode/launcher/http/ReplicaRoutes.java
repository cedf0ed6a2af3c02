package io.psnode.launcher.http;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.psnode.actors.settings.NodeSettings;
import io.psnode.serving.ReplicaNode;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What a replica's HTTP port answers. As on a member, everything but the probes needs a token. */
final class ReplicaRoutes {
  /** A table's name may have slashes. */
  private static final Pattern QUERY =
      Pattern.compile("/api/tables/(.+)/(lookup|nearest)", Pattern.DOTALL);

  private static final String PAGES =
      "this is a replica; try /api/openapi.json, /api/status, /metrics or /health/ready";

  private final HttpAccess access;
  private final Executor workers;
  private final TableQueries queries;
  private final Map<String, Supplier<Response>> probes;
  private final Map<String, Supplier<Response>> guarded;

  ReplicaRoutes(ReplicaNode replica, NodeSettings settings, Executor workers) {
    this.access = new HttpAccess(settings);
    this.workers = workers;
    this.queries = new TableQueries(replica);
    this.probes =
        Map.of(
            "/health/live",
            () -> Response.text(200, "live"),
            "/health/ready",
            () ->
                replica.model().ready()
                    ? Response.text(200, "ready")
                    : Response.text(503, "not ready"));
    this.guarded =
        Map.of(
            "/",
            () -> Response.text(200, PAGES),
            "/api/status",
            () -> TableQueries.json(200, replica.status()),
            "/api/openapi.json",
            () -> Objects.requireNonNull(Dashboard.read("openapi.json", "application/json")),
            "/metrics",
            new Metrics(replica.traffic(), new ReplicaMetrics(replica, settings))::scrape);
  }

  CompletableFuture<Response> answer(Request request) {
    Matcher query = QUERY.matcher(request.path());
    boolean isQuery = query.matches();
    Optional<Response> atOnce =
        access
            .checkHost(request)
            .or(() -> checkMethod(request, isQuery ? "POST" : "GET, HEAD"))
            .or(() -> Optional.ofNullable(probes.get(request.path())).map(Supplier::get))
            .or(() -> access.checkToken(request));
    if (atOnce.isPresent()) {
      return completedFuture(atOnce.get());
    }
    Supplier<CompletableFuture<Response>> work =
        () ->
            isQuery
                ? queries.answer(request, query.group(1), query.group(2).equals("nearest"))
                : completedFuture(
                    guarded.getOrDefault(request.path(), () -> Response.text(404, PAGES)).get());
    try {
      return CompletableFuture.supplyAsync(work, workers).thenCompose(Function.identity());
    } catch (RejectedExecutionException full) {
      return completedFuture(TableQueries.json(503, Map.of("error", "too many requests at once")));
    }
  }

  private static Optional<Response> checkMethod(Request request, String allowed) {
    return List.of(allowed.split(", ", -1)).contains(request.method())
        ? Optional.empty()
        : Optional.of(
            Response.text(405, "this route takes " + allowed).withHeader("Allow", allowed));
  }
}
