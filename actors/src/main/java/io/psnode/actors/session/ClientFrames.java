package io.psnode.actors.session;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.shard.ShardResult;
import io.psnode.transport.Frame;
import io.psnode.transport.MalformedFrameException;
import io.psnode.transport.Polling;
import io.psnode.transport.RowsFrame;
import io.psnode.transport.RowsShape;
import io.psnode.transport.netty.ByteBudget;
import io.psnode.transport.netty.Connection;
import io.psnode.transport.netty.FrameBuffer;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.jspecify.annotations.Nullable;

/**
 * Flow control for one client's frames. It starts them in order while the session's window and the
 * node's budgets have room, and applies back-pressure by pausing the socket while they have none.
 * Runs inside the session's actor.
 */
final class ClientFrames {
  private static final int WINDOW_BYTES = 16 << 20;

  /** What any open request costs besides its bytes, so that tiny ones are bounded too. */
  private static final int REQUEST_OVERHEAD_BYTES = 1 << 10;

  /** Replies this small skip the node's budget, while the session has little else open. */
  private static final int UNBUDGETED_BYTES = 16 << 10;

  private static final int UNBUDGETED_WINDOW_BYTES = 128 << 10;

  /**
   * How long a frame waits for this node to learn of a state that its client already knows. A
   * commit normally reaches every node within moments.
   */
  private static final Duration CATCH_UP = Duration.ofSeconds(1);

  /**
   * A read-only client cannot join a group, so its frames may not use the budget for sync steps.
   */
  private static final ShardResult NO_MEMBER =
      ShardResult.refused(
          ErrorCode.DENIED, "this token is read-only, and takes no part in sync steps");

  private record Queued(FrameBuffer frame, RowsShape shape, long arrivedNanos) {}

  private final ActorContext<Session.Command> context;
  private final ActorRef<Session.Command> self;
  private final Connection connection;
  private final NodeServices services;
  private final boolean readOnly;
  private final String namespace;
  private final Runnable wake;
  private final ByteBudget.Account replies;
  private final ByteBudget.Account held;
  private final ArrayDeque<Queued> queue = new ArrayDeque<>();
  private final Set<InFlightFrame> open = new HashSet<>();
  private final AtomicLong windowBytes = new AtomicLong();
  private @Nullable Queued timed;
  private boolean paused;
  private boolean reading = true;
  private boolean closed;

  ClientFrames(
      ActorContext<Session.Command> context,
      Connection connection,
      NodeServices services,
      boolean readOnly,
      String namespace) {
    this.context = context;
    this.self = context.getSelf();
    this.connection = connection;
    this.services = services;
    this.readOnly = readOnly;
    this.namespace = namespace;
    this.replies = connection.openAccount(services.replies());
    this.held = connection.openAccount(services.held());
    this.wake = () -> self.tell(Session.Signal.WAKE);
    services.traffic().sessions.incrementAndGet();
  }

  void receive(FrameBuffer frame) {
    boolean queued = false;
    try {
      ByteBuffer bytes = frame.bytes();
      if (!reading) {
        return;
      } else if (Frame.type(bytes) == Frame.ROWS) {
        queued = queue.add(new Queued(frame, RowsShape.of(bytes), System.nanoTime()));
      } else if (Frame.type(bytes) == Frame.CALL && Frame.length(bytes) <= Frame.MAX_CALL_BYTES) {
        call(bytes);
      } else {
        throw new MalformedFrameException(
            "a client may not send a frame of type "
                + Frame.type(bytes)
                + " and "
                + Frame.length(bytes)
                + " bytes");
      }
    } finally {
      if (!queued) {
        frame.release();
      }
    }
  }

  private void call(ByteBuffer frame) {
    long id = Frame.id(frame);
    int asked = Frame.length(frame) + 4 * REQUEST_OVERHEAD_BYTES;
    windowBytes.addAndGet(asked);
    services
        .rpc()
        .fromClient(namespace, Frame.method(frame), Frame.json(frame), readOnly)
        .whenComplete(
            (json, failure) -> {
              if (failure != null) {
                services.traffic().refused(Refusal.of(failure).code());
              }
              ByteBuffer answer =
                  failure == null
                      ? Frame.of(Frame.RESULT, id, json)
                      : Session.error(id, Refusal.of(failure));
              windowBytes.addAndGet(answer.capacity());
              connection.send(answer, () -> leaveWindow(asked + answer.capacity()));
            });
  }

  void startWhatFits() {
    while (!queue.isEmpty() && start(queue.element())) {
      queue.remove();
    }
    boolean full = !queue.isEmpty() || windowBytes.get() >= WINDOW_BYTES;
    if (full != paused) {
      paused = full;
      connection.pause(full);
    }
  }

  private boolean start(Queued next) {
    long version = next.frame().bytes().getLong(RowsFrame.LAYOUT_VERSION);
    boolean behind = services.view().state().version() < version;
    if (windowBytes.get() >= WINDOW_BYTES || (behind && catchingUp(next, version))) {
      return false;
    }
    ShardResult refusal =
        readOnly && next.shape().mayBeHeld() ? NO_MEMBER : refusalOf(next.shape(), version);
    int requestBytes = next.frame().bytes().capacity() + REQUEST_OVERHEAD_BYTES;
    int replyBytes = next.shape().replyBytes();

    Runnable free;
    if (refusal == null && next.shape().mayBeHeld() && held.tryTake(requestBytes + replyBytes)) {
      next.frame().leaveBudget();
      free = () -> held.giveBack(requestBytes + replyBytes);
    } else {
      boolean budgeted =
          replyBytes > UNBUDGETED_BYTES || windowBytes.get() > UNBUDGETED_WINDOW_BYTES;
      if (budgeted && !replies.takeOrWait(replyBytes, wake)) {
        return false;
      }
      refusal = refusal == null && next.shape().mayBeHeld() ? noRoomToHold(next.shape()) : refusal;
      windowBytes.addAndGet(requestBytes + replyBytes);
      free =
          () -> {
            if (budgeted) {
              replies.giveBack(replyBytes);
            }
            leaveWindow(requestBytes + replyBytes);
          };
    }
    InFlightFrame call =
        new InFlightFrame(
            next.frame(),
            connection.allocate(replyBytes),
            next.shape(),
            next.arrivedNanos(),
            free,
            this::reply);
    open.add(call);
    split(call, refusal, requestBytes + replyBytes);
    return true;
  }

  private void split(InFlightFrame call, @Nullable ShardResult refusal, int bytes) {
    if (refusal != null) {
      call.split(part -> part.answer(refusal, 0));
    } else if (bytes < Polling.SMALL_BYTES) {
      services.network().smallRequestPassed();
      call.split(this::deliver);
    } else {
      services.network().share(bytes / Polling.SMALL_BYTES, () -> call.split(this::deliver));
    }
  }

  private boolean catchingUp(Queued next, long version) {
    if (System.nanoTime() - next.arrivedNanos() >= CATCH_UP.toNanos()
        || services.view().knowsOrWait(version, wake)) {
      return false;
    }
    if (!next.equals(timed)) {
      timed = next;
      context.scheduleOnce(CATCH_UP.plusMillis(50), self, Session.Signal.WAKE);
    }
    return true;
  }

  private @Nullable ShardResult refusalOf(RowsShape shape, long version) {
    if (readOnly && shape.writes()) {
      return ShardResult.refused(ErrorCode.DENIED, "this token is read-only");
    } else if (!services.view().serving()
        && !(shape.mayBeHeld() && services.view().finishingSteps())) {
      return ShardResult.refused(
          ErrorCode.RETRY, "the cluster is waiting for " + services.view().layout().waitingFor());
    } else if (services.view().state().version() < version) {
      return ShardResult.refused(
          ErrorCode.RETRY, "the server has not heard the coordinator's newest decision");
    } else if (services.shards().isEmpty()) {
      return ShardResult.refused(ErrorCode.RETRY, "this node is a scheduler, and holds no rows");
    }
    return null;
  }

  private ShardResult noRoomToHold(RowsShape shape) {
    return ShardResult.refused(
        shape.writes() ? ErrorCode.FULL : ErrorCode.RETRY,
        "a server holds at most "
            + services.held().limitBytes()
            + " bytes of open sync steps; use smaller steps or more servers, or raise its -Xmx");
  }

  private void deliver(FramePart part) {
    if (part.shard() < services.shards().size()) {
      services.shards().get(part.shard()).tell(part);
    } else {
      part.answer(
          ShardResult.refused(
              ErrorCode.INVALID,
              "there is no shard " + part.shard() + " among " + services.shards().size()),
          0);
    }
  }

  /**
   * Runs in the last shard to answer, not in the session: there it would queue behind the shards of
   * later frames, while the client could be unpacking this one.
   */
  private void reply(InFlightFrame call) {
    byte[] messages = call.finish(services.view().state().version(), services.traffic()::refused);
    call.request.release();
    connection.send(call.reply, messages, call.free);
    services
        .traffic()
        .answered(call.shape.writes(), call.shape.keys(), System.nanoTime() - call.arrivedNanos);
    self.tell(call);
  }

  void replied(InFlightFrame call) {
    open.remove(call);
  }

  private void leaveWindow(int bytes) {
    if (windowBytes.getAndAdd(-bytes) >= WINDOW_BYTES) {
      wake.run();
    }
  }

  void stopReading() {
    reading = false;
    while (!queue.isEmpty()) {
      queue.remove().frame().release();
    }
  }

  void closed() {
    closed = true;
    stopReading();
    open.forEach(InFlightFrame::stopHolding);
    services.view().stopWaiting(wake);
    services.traffic().sessions.decrementAndGet();
  }

  /** The session's actor has stopped. Shards may still be working in its open frames. */
  void stopped() {
    stopReading();
    if (!open.isEmpty()) {
      services.shardsStopped().thenRun(() -> open.forEach(InFlightFrame::abandon));
    }
  }

  boolean finished() {
    return closed && open.isEmpty();
  }
}
