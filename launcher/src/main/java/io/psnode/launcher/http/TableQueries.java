package io.psnode.launcher.http;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.serving.ReplicaNode;
import io.psnode.serving.model.ModelVersion;
import io.psnode.serving.model.ServedTable;
import io.psnode.serving.table.NearestQuery;
import io.psnode.transport.Json;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** A replica's {@code lookup} and {@code nearest}. openapi.json describes them. */
record TableQueries(ReplicaNode replica) {
  /** Bounds an answer to a few megabytes. */
  static final int MAX_LOOKUP_VALUES = 1 << 18;

  private record Rows(float[][] rows, boolean[] found) {}

  /** Ids go out as strings, since JavaScript rounds large numbers. */
  private record Nearest(List<String> ids, float[] scores) {}

  private record Failure(String error) {}

  CompletableFuture<Response> answer(Request request, String name, boolean search) {
    try (ModelVersion model = replica.model().acquire()) {
      List<String> namespace = request.query().getOrDefault("namespace", List.of());
      if (namespace.size() > 1) {
        throw ErrorCode.INVALID.refusal("namespace is given twice");
      }
      replica.model().requireNamespace(namespace.isEmpty() ? Namespaces.DEFAULT : namespace.get(0));
      ServedTable table = model.named(name).requireSparse();
      return search
          ? nearest(table, request.body())
          : completedFuture(lookup(table, request.body()));
    } catch (Refusal refusal) {
      return completedFuture(failure(refusal));
    }
  }

  private static Response lookup(ServedTable table, byte[] body) {
    long[] ids = new QueryBody(body, List.of("ids")).ids;
    int dim = table.def().dim();
    if (ids == null) {
      throw ErrorCode.INVALID.refusal("ids is missing");
    } else if (ids.length > MAX_LOOKUP_VALUES / dim) {
      throw ErrorCode.INVALID.refusal(
          "ids has %d items; at dim %d the limit is %d"
              .formatted(ids.length, dim, MAX_LOOKUP_VALUES / dim));
    }
    float[] values = new float[ids.length * dim];
    Rows rows = new Rows(new float[ids.length][], new boolean[ids.length]);
    table.rows().read(ids, ids.length, values, rows.found());
    Arrays.setAll(rows.rows(), i -> Arrays.copyOfRange(values, i * dim, (i + 1) * dim));
    return json(200, rows);
  }

  private CompletableFuture<Response> nearest(ServedTable table, byte[] body) {
    QueryBody asked = new QueryBody(body, List.of("vector", "id", "k", "metric"));
    var query = new NearestQuery(vectorOf(asked, table), table.def().dim(), asked.k, asked.metric);
    return replica
        .search()
        .start(table.rows(), query)
        .handle(
            (found, failed) ->
                failed != null
                    ? failure(failed)
                    : json(
                        200,
                        new Nearest(
                            Arrays.stream(found.ids()).mapToObj(Long::toString).toList(),
                            found.scores())));
  }

  private static float[] vectorOf(QueryBody asked, ServedTable table) {
    Long id = asked.id;
    float[] given = asked.vector;
    if (id == null && given != null) {
      return given;
    } else if (id == null || given != null) {
      throw ErrorCode.INVALID.refusal("vector or id must be given, and not both");
    }
    float[] row = new float[table.def().dim()];
    boolean[] found = new boolean[1];
    table.rows().read(new long[] {id}, 1, row, found);
    if (!found[0]) {
      throw ErrorCode.NOT_FOUND.refusal("id " + id + " has no row in '" + table.def().name() + "'");
    }
    return row;
  }

  private Response failure(Throwable failed) {
    Refusal refusal = Refusal.of(failed);
    replica.traffic().refused(refusal.code());
    int status =
        switch (refusal.code()) {
          case INVALID -> 400;
          case NOT_FOUND -> 404;
          case RETRY -> 503;
          default -> throw new CompletionException(failed);
        };
    return json(status, new Failure(refusal.getMessage()));
  }

  static Response json(int status, Object body) {
    return new Response(status, "application/json", Json.write(body));
  }
}
