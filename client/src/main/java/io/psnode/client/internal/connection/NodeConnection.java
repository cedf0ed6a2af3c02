package io.psnode.client.internal.connection;

import io.psnode.api.internal.HostPort;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.Json;
import io.psnode.transport.MalformedFrameException;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * A connection to one node, after its handshake: the queue of frames to send, and the requests that
 * await an answer. Rows are packed only when the socket can take them, so a queue holds no copy of
 * them. Guarded by the event loop's lock.
 */
public final class NodeConnection {
  /** The most to read or write at a time, so that other connections and threads are not starved. */
  private static final long TURN_BYTES = 4 << 20;

  /** Short frames, such as a pull's, share a write up to this size. */
  private static final int GATHERED_BYTES = 96 << 10;

  private static final int READ_AHEAD_BYTES = 32 << 10;

  /**
   * Bounds the bytes of unanswered requests and of their replies. With up to 4 MiB open a node
   * keeps reading, so heartbeats always get through. Somewhat less also fits one chunk of the
   * node's buffer pool, which would otherwise map and zero a new chunk for each call.
   */
  private static final long WINDOW_BYTES = 3 << 20;

  final HostPort address;

  /** Whether the node named its cluster in the handshake. */
  final boolean identified;

  /** Null until the first rows are queued for this connection. */
  public @Nullable RowSource rows;

  /** When bytes last arrived. */
  long receivedNanos;

  private final Wire wire;
  private final Queue<ByteBuffer> calls = new ArrayDeque<>();
  private final Map<Long, PendingRequest> unanswered = new HashMap<>();
  private ByteBuffer in;
  private FrameViews out;
  private ByteBuffer sending = ByteBuffer.allocate(0);
  private long nextId = 2;
  private long openBytes;
  private boolean congested;
  private boolean closed;
  private long heardNanos;

  NodeConnection(HostPort address, boolean identified, Wire wire, long nowNanos) {
    this.address = address;
    this.identified = identified;
    this.wire = wire;
    this.in = wire.allocate(READ_AHEAD_BYTES);
    this.out = FrameViews.of(wire.allocate(8 << 10));
    this.receivedNanos = nowNanos;
  }

  /** The length of the frame at {@code at}, checked before anything is allocated for it. */
  static int checkedLength(ByteBuffer bytes, int at, int maxBytes) {
    int length = bytes.getInt(at + Frame.LENGTH_AT);
    if (bytes.get(at + Frame.VERSION_AT) != Frame.VERSION
        || length < Frame.HEADER_BYTES
        || length > maxBytes) {
      throw new MalformedFrameException(
          "it sent bytes that are not version " + Frame.VERSION + " of ps-node's protocol");
    }
    return length;
  }

  public void call(String method, byte[] json, PendingRequest request, long nowNanos) {
    calls.add(Frame.call(nextId, method, json));
    expect(request, nowNanos);
  }

  private void expect(PendingRequest request, long nowNanos) {
    if (unanswered.isEmpty()) {
      heardNanos = nowNanos;
    }
    unanswered.put(nextId++, request);
    openBytes += request.windowBytes();
  }

  /** Writes until the socket is full or nothing may be sent. */
  public void send(long nowNanos) throws IOException {
    long bytes = 0;
    boolean writable = !congested && (!sending.hasRemaining() || wire.write(sending));
    while (writable && bytes < TURN_BYTES && nextFrame(nowNanos)) {
      bytes += sending.remaining();
      writable = wire.write(sending);
    }
    if (!congested && (!writable || bytes >= TURN_BYTES)) {
      congested = true;
      wire.watchForRoom(true);
    }
  }

  /** The socket has room again, which also shows that the node is reading. */
  public void writable(long nowNanos) throws IOException {
    heardNanos = nowNanos;
    if (wire.write(sending)) {
      congested = false;
      wire.watchForRoom(false);
    }
  }

  private boolean nextFrame(long nowNanos) {
    ByteBuffer call = calls.poll();
    if (call != null) {
      sending = call;
      return true;
    }
    int end = 0;
    for (RowSource.Outgoing request = takeRows(); request != null; ) {
      int start = end;
      end += request.requestBytes();
      if (out.bytes().capacity() < end) {
        out = FrameViews.of(wire.allocate(roomFor(end)).put(0, out.bytes(), 0, start));
      }
      sending = out.bytes().clear().limit(end);
      request.pack(nextId, start == 0 ? out : out.from(start), nowNanos);
      expect(request, nowNanos);
      request = end < GATHERED_BYTES ? takeRows() : null;
    }
    return end > 0;
  }

  private RowSource.@Nullable Outgoing takeRows() {
    // The first frame always fits, whatever its size.
    long roomBytes = openBytes == 0 ? Long.MAX_VALUE : WINDOW_BYTES - openBytes;
    return rows == null ? null : rows.take(roomBytes);
  }

  /** Reads what has arrived, and hands each whole frame to its request. */
  public void receive(long nowNanos) throws IOException {
    long total = 0;
    boolean filled;
    do {
      int bytes = wire.read(in);
      if (bytes < 0) {
        throw new EOFException("it closed the connection");
      }
      if (bytes == 0) {
        return;
      }
      heardNanos = nowNanos;
      receivedNanos = nowNanos;
      total += bytes;
      filled = !in.hasRemaining();
      deliverFrames(nowNanos);
    } while (!closed && ((filled && total < TURN_BYTES) || wire.hasBuffered()));
  }

  private void deliverFrames(long nowNanos) {
    int at = 0;
    int pending = 0;
    while (!closed && in.position() - at >= Frame.HEADER_BYTES) {
      int length = checkedLength(in, at, Frame.MAX_REPLY_BYTES);
      if (in.position() - at < length) {
        pending = length;
        break;
      }
      deliver(in.slice(at, length).order(ByteOrder.LITTLE_ENDIAN), nowNanos);
      at += length;
    }
    // Reading only a little past a frame's end keeps what must be moved to the front small.
    int wanted = Math.max(pending + Frame.HEADER_BYTES, READ_AHEAD_BYTES);
    if (wanted > in.capacity()) {
      in = wire.allocate(roomFor(wanted)).put(in.flip().position(at));
    } else if (at > 0) {
      in.flip().position(at).compact();
    }
    in.limit(wanted);
  }

  private void deliver(ByteBuffer frame, long nowNanos) {
    PendingRequest request = unanswered.remove(Frame.id(frame));
    if (request == null) {
      throw new MalformedFrameException(
          Frame.type(frame) == Frame.ERROR
              ? Json.read(Calls.Failure.class, Frame.json(frame)).message()
              : "it answered a request that is not open");
    }
    openBytes -= request.windowBytes();
    request.answered(frame, nowNanos);
  }

  /** How long the node has owed an answer without a sign of life. */
  long silenceNanos(long nowNanos) {
    return unanswered.isEmpty() ? 0 : nowNanos - heardNanos;
  }

  boolean hasRowsOpen() {
    return unanswered.values().stream().anyMatch(RowSource.Outgoing.class::isInstance);
  }

  public boolean isClosed() {
    return closed;
  }

  public void close() {
    closed = true;
    wire.close();
  }

  private static int roomFor(int bytes) {
    return bytes + bytes / 4;
  }
}
