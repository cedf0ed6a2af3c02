package io.psnode.client.internal.call;

import io.psnode.api.Outcome;
import io.psnode.api.internal.ErrorCode;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.connection.NodeConnection;
import io.psnode.client.internal.connection.PendingRequest;
import io.psnode.client.internal.connection.RemoteNode;
import io.psnode.client.internal.connection.RetryBackoff;
import io.psnode.transport.Calls;
import io.psnode.transport.CheckpointCalls;
import io.psnode.transport.Frame;
import io.psnode.transport.Json;
import io.psnode.transport.MalformedFrameException;
import io.psnode.transport.NamespaceCalls;
import io.psnode.transport.ServingCalls;
import java.nio.ByteBuffer;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One control RPC (a CALL frame), retried at any responsive node until it has a final result. */
public final class ControlCall<T> extends Call<T> {
  /**
   * For a long poll, such as a barrier: says whether a result ends the call, or it must ask again.
   */
  public interface Pending<T> {
    /** What is still awaited, or null if this result is final. */
    @Nullable String awaited(T result);
  }

  private static final long MIN_POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
  private static final Set<String> QUESTIONS =
      Set.of(
          Calls.PING,
          Calls.LAYOUT,
          Calls.STATUS,
          Calls.OPEN,
          Calls.LIST,
          NamespaceCalls.LIST,
          NamespaceCalls.ROW,
          ServingCalls.NEAREST,
          CheckpointCalls.LIST,
          CheckpointCalls.DESCRIBE,
          CheckpointCalls.KEYS);

  private final String method;
  private final byte[] json;
  private final Class<T> resultType;
  private final Pending<T> pending;
  private final RetryBackoff backoff = new RetryBackoff();
  private @Nullable Attempt attempt;
  private long notBeforeNanos;
  private boolean sent;
  private @Nullable String stillAwaited;
  private @Nullable String refusal;

  public ControlCall(
      CallScheduler loop, Deadline deadline, String method, Object request, Class<T> result) {
    this(loop, deadline, method, request, result, any -> null);
  }

  public ControlCall(
      CallScheduler loop,
      Deadline deadline,
      String method,
      Object request,
      Class<T> resultType,
      Pending<T> pending) {
    super(loop, deadline);
    this.method = method;
    this.json = Json.write(request);
    this.resultType = resultType;
    this.pending = pending;
    this.notBeforeNanos = deadline.startNanos();
    if (Frame.HEADER_BYTES + 1 + method.length() + json.length > Frame.MAX_CALL_BYTES) {
      throw ErrorCode.INVALID.exception(
          "a " + method + " request is limited to " + Frame.MAX_CALL_BYTES + " bytes");
    }
  }

  @Override
  protected void advance(long nowNanos) {
    boolean open = attempt != null && attempt.isAlive(nowNanos);
    if (open || nowNanos - notBeforeNanos < 0 || !backoff.due(nowNanos)) {
      return;
    }
    RemoteNode node = loop.nodes.pick(nowNanos);
    if (node != null && node.connection != null) {
      attempt = new Attempt(node, node.connection, nowNanos);
      sent = true;
      node.connection.call(method, json, attempt, nowNanos);
    }
  }

  /** Sends later calls to another node than the one that has not answered this one. */
  public void avoidItsNode(long nowNanos) {
    if (attempt != null) {
      loop.nodes.passOver(attempt.node, nowNanos);
    }
  }

  @Override
  protected String awaited(long nowNanos) {
    if (stillAwaited != null) {
      return stillAwaited;
    }
    boolean reachable = loop.nodes.all().stream().anyMatch(node -> node.responsive(nowNanos));
    return refusal != null && reachable
        ? "the cluster to take " + method + ": " + refusal
        : "an answer to " + method + " from " + loop.nodes.describe(nowNanos);
  }

  /** Even a call that was told to retry may have been decided, by a coordinator that then left. */
  @Override
  protected Outcome outcome() {
    boolean harmless =
        QUESTIONS.contains(method) || method.startsWith("group.") || method.startsWith("queue.");
    return sent && !harmless ? Outcome.UNKNOWN : Outcome.NOT_APPLIED;
  }

  private final class Attempt implements PendingRequest {
    private final RemoteNode node;
    private final NodeConnection connection;
    private final long sentNanos;

    Attempt(RemoteNode node, NodeConnection connection, long sentNanos) {
      this.node = node;
      this.connection = connection;
      this.sentNanos = sentNanos;
    }

    boolean isAlive(long nowNanos) {
      return !connection.isClosed() && node.responsive(nowNanos);
    }

    @Override
    public void answered(ByteBuffer frame, long nowNanos) {
      switch (Frame.type(frame)) {
        case Frame.RESULT -> result(Frame.json(frame), nowNanos);
        case Frame.ERROR -> refused(Json.read(Calls.Failure.class, Frame.json(frame)), nowNanos);
        default -> throw new MalformedFrameException("it answered a call with other than JSON");
      }
    }

    private void result(byte[] body, long nowNanos) {
      T result = Json.read(resultType, body);
      loop.nodes.sawVersion(Json.read(Calls.Version.class, body).version(), node, nowNanos);
      node.redial.reset();
      stillAwaited = pending.awaited(result);
      if (stillAwaited == null) {
        succeed(result);
      } else if (attempt == this && !isDone()) {
        attempt = null;
        backoff.reset();
        notBeforeNanos = sentNanos + MIN_POLL_NANOS;
        advance(nowNanos);
      }
    }

    private void refused(Calls.Failure failure, long nowNanos) {
      ErrorCode code = ErrorCode.ofWireName(failure.code());
      if (code != ErrorCode.RETRY && code != ErrorCode.WAITING) {
        fail(code.exception(failure.message()));
      } else if (attempt == this) {
        attempt = null;
        stillAwaited = null;
        refusal = failure.message();
        backoff.failed(nowNanos);
        loop.nodes.passOver(node, nowNanos);
      }
    }
  }
}
