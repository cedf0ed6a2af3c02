package io.psnode.serving.wire;

import io.psnode.actors.session.Traffic;
import io.psnode.actors.settings.Tokens;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.serving.model.ModelVersion;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.Handshake;
import io.psnode.transport.Json;
import io.psnode.transport.MalformedFrameException;
import io.psnode.transport.Polling;
import io.psnode.transport.RowsShape;
import io.psnode.transport.netty.AcceptedSocket;
import io.psnode.transport.netty.ByteBudget;
import io.psnode.transport.netty.Connection;
import io.psnode.transport.netty.FrameBuffer;
import io.psnode.transport.netty.FrameSink;
import io.psnode.transport.netty.RowNetwork;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * One client's connection to a replica. A pull never waits for anything, so it is answered on the
 * socket's own thread. While too many replies are unsent, frames queue and the socket is not read.
 */
public final class ReplicaSession implements FrameSink {
  private static final int WINDOW_BYTES = 8 << 20;

  /** What any open request costs besides its bytes, so that tiny ones are bounded too. */
  private static final int OVERHEAD_BYTES = 4 << 10;

  /** While a session has no more than this open, its replies skip the replica's budget. */
  private static final int UNBUDGETED_BYTES = 64 << 10;

  /** What all sessions of a replica share. */
  public record Shared(
      ReplicaMethods methods,
      RowNetwork network,
      Traffic traffic,
      ByteBudget requests,
      ByteBudget replies) {}

  private final Shared shared;
  private final Connection connection;
  private final ByteBudget.Account replies;
  private final Runnable wake = this::resumeSoon;
  private final ArrayDeque<FrameBuffer> queue = new ArrayDeque<>();
  private final AtomicLong windowBytes = new AtomicLong();
  private Handshake.@Nullable Hello hello;
  private @Nullable String identity;
  private boolean paused;
  private boolean ended;

  private ReplicaSession(AcceptedSocket socket, Shared shared) {
    this.shared = shared;
    // Frames are delivered under this lock, so none arrives before the session is whole.
    synchronized (this) {
      this.connection = socket.open(this);
      this.replies = connection.openAccount(shared.replies());
    }
  }

  public static void open(AcceptedSocket socket, Shared shared) {
    shared.traffic().sessions.incrementAndGet();
    var unused = new ReplicaSession(socket, shared);
  }

  @Override
  public synchronized void frame(FrameBuffer frame) {
    queue.add(frame);
    resume();
  }

  private synchronized void resume() {
    try {
      while (!ended && !queue.isEmpty() && windowBytes.get() < WINDOW_BYTES && answerFirst()) {
        queue.remove().release();
      }
    } catch (MalformedFrameException malformed) {
      malformed(String.valueOf(malformed.getMessage()));
    }
    while (ended && !queue.isEmpty()) {
      queue.remove().release();
    }
    if (paused == queue.isEmpty()) {
      paused = !paused;
      connection.pause(paused);
    }
  }

  private void resumeSoon() {
    try {
      shared.network().execute(this::resume);
    } catch (RejectedExecutionException closed) {
      // The connection has ended with the network's threads.
    }
  }

  /** Returns false if the first frame must wait for room. */
  private boolean answerFirst() {
    ByteBuffer frame = queue.element().bytes();
    Handshake.Hello client = hello;
    if (client == null) {
      greet(frame);
      return true;
    }
    try (ModelVersion model = shared.methods().model().acquire()) {
      Tokens.Access access = shared.methods().settings().tokens.accessOf(client.token());
      if (access == Tokens.Access.NONE || !Objects.equals(model.identity(), identity)) {
        // Its token was withdrawn, or its table ids may now mean other tables. It dials again.
        ended = true;
        connection.close();
      } else if (Frame.type(frame) == Frame.ROWS) {
        return read(model, frame);
      } else if (Frame.type(frame) == Frame.CALL && Frame.length(frame) <= Frame.MAX_CALL_BYTES) {
        call(model, Namespaces.orDefault(client.namespace()), frame);
      } else {
        throw new MalformedFrameException(
            "a client may not send a frame of type %d and %d bytes"
                .formatted(Frame.type(frame), Frame.length(frame)));
      }
    }
    return true;
  }

  private void greet(ByteBuffer frame) {
    if (Frame.type(frame) != Frame.HELLO) {
      throw new MalformedFrameException("the first frame must be a HELLO");
    }
    try {
      connection.requireOwnUser();
      Handshake.Hello client = Json.read(Handshake.Hello.class, Frame.json(frame));
      Handshake.Welcome welcome = shared.methods().admit(client);
      hello = client;
      identity = welcome.clusterId();
      connection.send(Frame.of(Frame.RESULT, Frame.id(frame), Json.write(welcome)), () -> {});
      connection.admitClient(shared.requests());
    } catch (Refusal refusal) {
      ended = true;
      connection.sendAndClose(error(Frame.id(frame), refusal));
    }
  }

  private boolean read(ModelVersion model, ByteBuffer frame) {
    long start = System.nanoTime();
    RowsShape shape = RowsShape.of(frame);
    int budgeted =
        windowBytes.get() + shape.replyBytes() > UNBUDGETED_BYTES ? shape.replyBytes() : 0;
    if (budgeted > 0 && !replies.takeOrWait(budgeted, wake)) {
      return false;
    }
    FrameBuffer reply = connection.allocate(shape.replyBytes());
    byte[] messages =
        new ReplicaReads(model, frame, reply.bytes()).answer(shape, shared.traffic()::refused);
    int held = shape.replyBytes() + messages.length + OVERHEAD_BYTES;
    windowBytes.addAndGet(held);
    connection.send(
        reply,
        messages,
        () -> {
          if (budgeted > 0) {
            replies.giveBack(budgeted);
          }
          leaveWindow(held);
        });
    if (Frame.length(frame) + shape.replyBytes() < Polling.SMALL_BYTES) {
      shared.network().smallRequestPassed();
    }
    shared.traffic().answered(shape.writes(), shape.keys(), System.nanoTime() - start);
    return true;
  }

  private void call(ModelVersion model, String namespace, ByteBuffer frame) {
    long id = Frame.id(frame);
    int asked = Frame.length(frame) + OVERHEAD_BYTES;
    windowBytes.addAndGet(asked);
    shared
        .methods()
        .call(model, namespace, Frame.method(frame), Frame.json(frame))
        .whenComplete(
            (result, failure) -> {
              ByteBuffer answer =
                  failure == null
                      ? Frame.of(Frame.RESULT, id, Json.write(result))
                      : error(id, Refusal.of(failure));
              windowBytes.addAndGet(answer.capacity());
              connection.send(answer, () -> leaveWindow(asked + answer.capacity()));
            });
  }

  private void leaveWindow(int bytes) {
    if (windowBytes.getAndAdd(-bytes) >= WINDOW_BYTES) {
      resumeSoon();
    }
  }

  private ByteBuffer error(long id, Refusal refusal) {
    shared.traffic().refused(refusal.code());
    return Frame.of(
        Frame.ERROR,
        id,
        Json.write(new Calls.Failure(refusal.code().wireName(), refusal.getMessage())));
  }

  @Override
  public synchronized void malformed(String reason) {
    ended = true;
    connection.sendAndClose(error(0, ErrorCode.INVALID.refusal(reason)));
  }

  @Override
  public synchronized void closed() {
    ended = true;
    shared.traffic().sessions.decrementAndGet();
    // Not at once: a failed write closes the socket while its request is still being answered.
    resumeSoon();
  }
}
