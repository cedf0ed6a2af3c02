package io.psnode.actors.rpc;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.Json;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The registry of RPC methods that clients and nodes call. It checks access, and routes each call
 * to the node that serves it. Thread-safe.
 */
public final class RpcRouter {
  private static final Logger LOG = LoggerFactory.getLogger(RpcRouter.class);

  /** A client that hears {@code retry} asks again, so a longer job is polled for. */
  public static final Duration FORWARD_TIMEOUT = Duration.ofSeconds(5);

  /** Who may call a method. */
  public enum Access {
    ANY_CLIENT,
    WRITING_CLIENT,
    NODES_ONLY
  }

  /** Where a client's call runs. */
  public enum Place {
    ANY_NODE,
    COORDINATOR
  }

  private record Method(
      Access access, Place place, BiFunction<String, byte[], CompletionStage<?>> body) {}

  private record Open(long node, boolean toCoordinator, CompletableFuture<byte[]> answer) {}

  private final ControlPlane control;
  private final Executor executor;
  private final Map<String, Method> methods = new ConcurrentHashMap<>();
  private final Map<Long, Open> open = new ConcurrentHashMap<>();

  /** Starts anywhere, so that a restarted node takes no answer to its last run for its own. */
  private final AtomicLong ids = new AtomicLong(ThreadLocalRandom.current().nextLong());

  public RpcRouter(ControlPlane control, Executor executor) {
    this.control = control;
    this.executor = executor;
    control.onCoordinatorChange(this::failCallsToFormerCoordinators);
  }

  /** {@code body} must not block. It refuses by throwing, or by failing with, a {@link Refusal}. */
  public <T> void serve(
      String name,
      Access access,
      Place place,
      Class<T> request,
      Function<T, CompletionStage<?>> body) {
    serveInNamespace(name, access, place, request, (namespace, read) -> body.apply(read));
  }

  /** The same for a method that also gets the namespace of its caller's connection. */
  public <T> void serveInNamespace(
      String name,
      Access access,
      Place place,
      Class<T> request,
      BiFunction<String, T, CompletionStage<?>> body) {
    methods.put(
        name,
        new Method(
            access, place, (namespace, json) -> body.apply(namespace, Json.read(request, json))));
  }

  /** Fails with {@code retry} if the node is not a member, stops being one, or does not answer. */
  public <T> CompletableFuture<T> call(
      long node, String name, Object request, Class<T> result, Duration timeout) {
    return call(node, Namespaces.DEFAULT, name, request, result, timeout);
  }

  /** The same on behalf of a client in that namespace. */
  public <T> CompletableFuture<T> call(
      long node, String namespace, String name, Object request, Class<T> result, Duration timeout) {
    return send(node, false, namespace, name, Json.write(request), timeout)
        .thenApply(json -> Json.read(result, json));
  }

  public <T> CompletableFuture<T> callCoordinator(
      String name, Object request, Class<T> result, Duration timeout) {
    return send(control.coordinator(), true, Namespaces.DEFAULT, name, Json.write(request), timeout)
        .thenApply(json -> Json.read(result, json));
  }

  public Executor executor() {
    return executor;
  }

  public CompletableFuture<byte[]> fromClient(
      String namespace, String name, byte[] json, boolean readOnly) {
    Method method = methods.get(name);
    if (method == null || method.access() == Access.NODES_ONLY) {
      return CompletableFuture.failedFuture(
          ErrorCode.INVALID.refusal(
              "this server has no method '" + name.replaceAll("[^ -~]", "?") + "'"));
    }
    if (readOnly && method.access() == Access.WRITING_CLIENT) {
      return CompletableFuture.failedFuture(
          ErrorCode.DENIED.refusal("this token is read-only, and " + name + " writes"));
    }
    return method.place() == Place.ANY_NODE
        ? run(namespace, name, json)
        : send(control.coordinator(), true, namespace, name, json, FORWARD_TIMEOUT);
  }

  public void receive(long from, Envelope.Call call) {
    run(Namespaces.orDefault(call.namespace()), call.method(), call.json())
        .whenComplete(
            (json, failure) -> {
              Refusal refusal = failure == null ? null : Refusal.of(failure);
              control.post(
                  from,
                  refusal == null
                      ? new Envelope.Answer(call.id(), 0, json)
                      : new Envelope.Answer(
                          call.id(),
                          refusal.code().number(),
                          refusal.getMessage().getBytes(UTF_8)));
            });
  }

  public void receive(Envelope.Answer answer) {
    Open call = open.get(answer.id());
    if (call != null && answer.code() == 0) {
      call.answer().complete(answer.body());
    } else if (call != null) {
      call.answer()
          .completeExceptionally(
              ErrorCode.ofNumber(answer.code()).refusal(new String(answer.body(), UTF_8)));
    }
  }

  /** A suspected coordinator may still be in office, so its calls wait until it is replaced. */
  public void failCallsToSuspects() {
    open.values().stream()
        .filter(call -> !call.toCoordinator() && !control.members().healthy(call.node()))
        .forEach(call -> call.answer().completeExceptionally(noAnswer(call.node())));
  }

  /** A dead or frozen coordinator never answers, and its successor can take the call now. */
  private void failCallsToFormerCoordinators() {
    open.values().forEach(this::failIfCoordinatorChanged);
  }

  private void failIfCoordinatorChanged(Open call) {
    if (call.toCoordinator() && call.node() != control.coordinator()) {
      call.answer().completeExceptionally(ErrorCode.RETRY.refusal("the coordinator has changed"));
    }
  }

  private CompletableFuture<byte[]> send(
      long node,
      boolean toCoordinator,
      String namespace,
      String name,
      byte[] json,
      Duration timeout) {
    if (!control.isMember(node)) {
      return CompletableFuture.failedFuture(noAnswer(node));
    }
    long id = ids.incrementAndGet();
    CompletableFuture<byte[]> answer =
        node == control.self() ? run(namespace, name, json) : new CompletableFuture<>();
    if (node != control.self()) {
      Open call = new Open(node, toCoordinator, answer);
      open.put(id, call);
      failIfCoordinatorChanged(call);
      control.post(node, new Envelope.Call(id, namespace, name, json));
    }
    return answer
        .orTimeout(timeout.toMillis(), TimeUnit.MILLISECONDS)
        .whenComplete((result, failure) -> open.remove(id))
        .exceptionally(
            failure -> {
              boolean silent = failure.getCause() instanceof TimeoutException;
              throw silent ? noAnswer(node) : Refusal.of(failure);
            });
  }

  private Refusal noAnswer(long node) {
    return ErrorCode.RETRY.refusal(
        node == control.coordinator()
            ? "the coordinator does not answer"
            : "a node does not answer");
  }

  private CompletableFuture<byte[]> run(String namespace, String name, byte[] json) {
    Method method = methods.get(name);
    if (method == null) {
      return CompletableFuture.failedFuture(
          ErrorCode.RETRY.refusal("a node does not serve " + name + " yet"));
    }
    return CompletableFuture.supplyAsync(() -> method.body().apply(namespace, json), executor)
        .thenCompose(result -> result.thenApply(Json::write))
        .whenComplete(
            (result, failure) -> {
              Throwable cause = failure == null ? null : failure.getCause();
              if (cause != null && !(cause instanceof Refusal || cause instanceof PsException)) {
                LOG.error("{} failed", name, cause);
              }
            });
  }
}
