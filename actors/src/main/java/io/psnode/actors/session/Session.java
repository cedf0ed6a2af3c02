package io.psnode.actors.session;

import io.psnode.actors.shard.ShardActor;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.Handshake;
import io.psnode.transport.Handshake.Hello;
import io.psnode.transport.Handshake.Welcome;
import io.psnode.transport.Json;
import io.psnode.transport.MalformedFrameException;
import io.psnode.transport.netty.AcceptedSocket;
import io.psnode.transport.netty.Connection;
import io.psnode.transport.netty.FrameBuffer;
import io.psnode.transport.netty.FrameSink;
import java.nio.ByteBuffer;
import java.util.function.BooleanSupplier;
import org.apache.pekko.actor.DeadLetterSuppression;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.PostStop;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One connection, from a client or a peer. The actor itself opens the socket for reading, so no
 * frame can arrive before it exists.
 *
 * <pre>
 * hello    -> client | peer   its HELLO is admitted
 * any      -> closing         a refused HELLO, or bytes that break the protocol
 * any      -> stopped         the socket has closed, and the shards have returned all its frames
 * </pre>
 */
public final class Session {
  private static final Logger LOG = LoggerFactory.getLogger(Session.class);

  /** A smaller operation is applied in less time than it takes to wake another thread. */
  private static final int SHARED_PAYLOAD_BYTES = 4 << 10;

  sealed interface Command extends DeadLetterSuppression
      permits Arrived, Malformed, Signal, InFlightFrame {}

  record Arrived(FrameBuffer frame) implements Command {}

  record Malformed(String reason) implements Command {}

  enum Signal implements Command {
    CLOSED,
    /** There may be room for another frame. */
    WAKE
  }

  private final ActorContext<Command> context;
  private final NodeServices services;
  private final Connection connection;

  public static Behavior<Command> create(AcceptedSocket socket, NodeServices services) {
    return Behaviors.setup(context -> new Session(context, socket, services).awaitingHello());
  }

  private Session(ActorContext<Command> context, AcceptedSocket socket, NodeServices services) {
    this.context = context;
    this.services = services;
    this.connection = socket.open(sinkOf(context.getSelf()));
  }

  private static FrameSink sinkOf(ActorRef<Command> self) {
    return new FrameSink() {
      @Override
      public void frame(FrameBuffer frame) {
        self.tell(new Arrived(frame));
      }

      @Override
      public void malformed(String reason) {
        self.tell(new Malformed(reason));
      }

      @Override
      public void closed() {
        self.tell(Signal.CLOSED);
      }
    };
  }

  private Behavior<Command> awaitingHello() {
    return Behaviors.receiveMessage(
        command -> {
          if (!(command instanceof Arrived arrived)) {
            return ending(command);
          }
          ByteBuffer frame = arrived.frame().bytes();
          try {
            return Frame.type(frame) == Frame.HELLO
                ? admit(frame)
                : ending(new Malformed("the first frame must be a HELLO"));
          } catch (Refusal refusal) {
            services.traffic().refused(refusal.code());
            connection.sendAndClose(error(Frame.id(frame), refusal));
            return closing();
          } finally {
            arrived.frame().release();
          }
        });
  }

  private Behavior<Command> admit(ByteBuffer frame) {
    connection.requireOwnUser();
    Hello hello = Json.read(Hello.class, Frame.json(frame));
    Welcome welcome = services.handshaker().admit(hello, connection.certified());
    connection.send(Frame.of(Frame.RESULT, Frame.id(frame), Json.write(welcome)), () -> {});
    Handshake.Node peer = hello.node();
    if (hello.role().equals(Handshake.PEER) && peer != null) {
      connection.admitPeer();
      return peer(peer.id());
    }
    connection.admitClient(services.requests());
    return client(
        new ClientFrames(
            context,
            connection,
            services,
            welcome.readOnly(),
            Namespaces.orDefault(welcome.namespace())),
        () -> services.handshaker().stillAdmits(hello, welcome));
  }

  private Behavior<Command> peer(long node) {
    return Behaviors.receiveMessage(
        command -> {
          if (!(command instanceof Arrived arrived)) {
            return ending(command);
          }
          try {
            ByteBuffer frame = arrived.frame().bytes();
            if (Frame.type(frame) != Frame.PEER) {
              return ending(new Malformed("a peer sent a frame of type " + Frame.type(frame)));
            }
            ReplicaMessage message = ReplicaMessage.decode(frame.position(Frame.HEADER_BYTES));
            if (!services.peers().isCut(node)) {
              deliver(message);
            }
            return Behaviors.same();
          } catch (IllegalArgumentException | IndexOutOfBoundsException unreadable) {
            return ending(new Malformed(unreadable.toString()));
          } finally {
            arrived.frame().release();
          }
        });
  }

  /**
   * A peer's operations on all shards come over one socket. Other threads help to apply them, or a
   * backup could use only one core. Each shard's mailbox keeps them in order.
   */
  private void deliver(ReplicaMessage message) {
    ActorRef<ShardActor.Command> shard = services.shards().get(message.shard());
    ShardActor.FromPeer command = new ShardActor.FromPeer(message);
    if (message.payload().length < SHARED_PAYLOAD_BYTES) {
      shard.tell(command);
    } else {
      services.network().share(1, () -> shard.tell(command));
    }
  }

  private Behavior<Command> client(ClientFrames frames, BooleanSupplier admitted) {
    return Behaviors.receive(
        (unused, command) -> {
          try {
            if (command instanceof Arrived arrived && !admitted.getAsBoolean()) {
              // Its token was withdrawn. It dials again, with a new one if its file has that.
              arrived.frame().release();
              frames.stopReading();
              connection.close();
            } else if (command instanceof Arrived arrived) {
              frames.receive(arrived.frame());
            } else if (command instanceof InFlightFrame answered) {
              frames.replied(answered);
            } else if (command instanceof Malformed malformed) {
              throw new MalformedFrameException(malformed.reason());
            } else if (command == Signal.CLOSED) {
              frames.closed();
            }
            frames.startWhatFits();
          } catch (MalformedFrameException malformed) {
            frames.stopReading();
            closeWithError(String.valueOf(malformed.getMessage()));
          }
          return frames.finished() ? Behaviors.stopped() : Behaviors.same();
        },
        (unused, signal) -> {
          if (signal instanceof PostStop) {
            frames.stopped();
          }
          return Behaviors.same();
        });
  }

  private Behavior<Command> ending(Command command) {
    if (command instanceof Malformed malformed) {
      closeWithError(malformed.reason());
      return closing();
    }
    return command == Signal.CLOSED ? Behaviors.stopped() : Behaviors.same();
  }

  private static Behavior<Command> closing() {
    return Behaviors.receiveMessage(
        command -> {
          if (command instanceof Arrived arrived) {
            arrived.frame().release();
          }
          return command == Signal.CLOSED ? Behaviors.stopped() : Behaviors.same();
        });
  }

  private void closeWithError(String reason) {
    LOG.debug("closing the connection of {}: {}", connection, reason);
    services.traffic().refused(ErrorCode.INVALID);
    connection.sendAndClose(error(0, ErrorCode.INVALID.refusal(reason)));
  }

  static ByteBuffer error(long id, Refusal refusal) {
    return Frame.of(
        Frame.ERROR,
        id,
        Json.write(new Calls.Failure(refusal.code().wireName(), refusal.getMessage())));
  }
}
