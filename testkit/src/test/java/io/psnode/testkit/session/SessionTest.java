package io.psnode.testkit.session;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Layout;
import io.psnode.api.internal.Section;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import io.psnode.testkit.TestCluster;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.Json;
import io.psnode.transport.RowsFrame;
import io.psnode.transport.Status;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A server as a client with no library sees it. */
class SessionTest {
  private static final int SHARDS = 8;
  private static final long KEY = 42;
  private static final int SECTION = RowsFrame.FIRST_PART + RowsFrame.PART_HEADER_BYTES;
  private static final byte[] HELLO =
      Frame.of(Frame.HELLO, 1, "{\"role\": \"client\"}".getBytes(UTF_8)).array();

  @RegisterExtension static TestCluster cluster = TestCluster.builder().shards(SHARDS).build();

  private final PsClient ps = cluster.connect();
  private final SparseTable table =
      ps.table(TableSpec.sparse("t", 2).optimizer(Optimizer.sgd(1)).init(Initializer.zeros()));
  private final int tableId = idOf("t");
  private final long clientId = System.nanoTime();

  @AfterEach
  void everySessionIsFreed() {
    await().atMost(Duration.ofMinutes(1)).until(() -> sessions() <= 2);
    ps.drop("t");
    ps.close();
  }

  @Test
  void framesSentBeforeTheSessionExistsAreAllServed() throws IOException {
    for (int sequence = 0; sequence < 100; sequence++) {
      try (Socket socket = dial()) {
        byte[] push = push(sequence, KEY);
        byte[] both = Arrays.copyOf(HELLO, HELLO.length + push.length);
        System.arraycopy(push, 0, both, HELLO.length, push.length);
        socket.getOutputStream().write(both);
        assertThat(Frame.type(read(socket))).isEqualTo(Frame.RESULT);
        assertThat(code(read(socket))).isEqualTo(RowsFrame.OK);
      }
    }
    assertThat(table.pull(new long[] {KEY})).containsOnly(-100);
  }

  @Test
  void aLayoutRequestIsHeldForItsVersionButNotForEver() throws IOException {
    try (Socket socket = greeted()) {
      long version = layoutIn(exchange(socket, layoutRequest(0))).version();
      long askedNanos = System.nanoTime();
      assertThat(layoutIn(exchange(socket, layoutRequest(version + 1_000))).ready()).isTrue();
      assertThat(Duration.ofNanos(System.nanoTime() - askedNanos))
          .isGreaterThan(Duration.ofMillis(900));
      ps.drop(ps.table(TableSpec.sparse("news", 1)).name());
      assertThat(layoutIn(exchange(socket, layoutRequest(version + 1))).version())
          .isGreaterThan(version);
    }
  }

  private static byte[] layoutRequest(long awaitVersion) {
    return Frame.call(2, Calls.LAYOUT, Json.write(new Calls.LayoutRequest(awaitVersion))).array();
  }

  private static Layout layoutIn(ByteBuffer frame) {
    return Json.read(Layout.class, Frame.json(frame));
  }

  @Test
  void aPushResentAfterADroppedConnectionCountsOnce() throws IOException {
    try (Socket dropped = greeted()) {
      dropped.getOutputStream().write(push(0, KEY));
    }
    try (Socket socket = greeted()) {
      assertThat(code(exchange(socket, push(1, KEY)))).isEqualTo(RowsFrame.OK);
      assertThat(code(exchange(socket, push(0, KEY)))).isEqualTo(RowsFrame.OK);
      assertThat(code(exchange(socket, push(0, KEY)))).isEqualTo(RowsFrame.OK);
    }
    assertThat(table.pull(new long[] {KEY})).containsOnly(-2);
  }

  @Test
  void aBadRequestFailsAloneAndItsConnectionLivesOn() throws IOException {
    try (Socket socket = greeted()) {
      byte[] nan = push(0, KEY);
      wrap(nan).putFloat(nan.length - 4, Float.NaN);
      byte[] noSuchShard = push(1, KEY);
      wrap(noSuchShard).putShort(RowsFrame.FIRST_PART + RowsFrame.PART_SHARD, (short) 999);

      assertThat(code(exchange(socket, nan))).isEqualTo(ErrorCode.INVALID.number());
      assertThat(code(exchange(socket, noSuchShard))).isEqualTo(ErrorCode.INVALID.number());
      for (String method : new String[] {"nonsense", "node.stats", Calls.DECLARE}) {
        assertThat(text(exchange(socket, Frame.call(5, method, "{}".getBytes(UTF_8)).array())))
            .contains("\"invalid\"");
      }
      assertThat(code(exchange(socket, push(2, KEY)))).isEqualTo(RowsFrame.OK);
    }
    assertThat(table.pull(new long[] {KEY})).containsOnly(-1);
  }

  @Test
  void theReservedBytesOfARequestAreIgnored() throws IOException {
    byte[] push = push(0, KEY);
    wrap(push).putInt(RowsFrame.RESERVED, 1);
    try (Socket socket = greeted()) {
      ByteBuffer reply = exchange(socket, push);
      assertThat(code(reply)).isEqualTo(RowsFrame.OK);
      assertThat(reply.getInt(RowsFrame.REPLY_RESERVED)).isZero();
    }
    assertThat(table.pull(new long[] {KEY})).containsOnly(-1);
  }

  @Test
  void garbageCostsOnlyItsOwnConnection() throws IOException {
    byte[] oversized = push(0, KEY);
    wrap(oversized).putInt(Frame.LENGTH_AT, -1);
    byte[] lying = push(0, KEY);
    wrap(lying).putInt(RowsFrame.PART_COUNT, 2);
    byte[] peer = Frame.of(Frame.PEER, 1, new byte[40]).array();
    for (byte[] bytes :
        new byte[][] {oversized, lying, peer, HELLO, "GET / HTTP/1.1\r\n\r\n".getBytes(UTF_8)}) {
      try (Socket socket = greeted()) {
        assertThat(Frame.type(exchange(socket, bytes))).isEqualTo(Frame.ERROR);
        assertThat(socket.getInputStream().read()).isEqualTo(-1);
      }
    }
    try (Socket ungreeted = dial()) {
      assertThat(text(exchange(ungreeted, push(0, KEY)))).contains("must be a HELLO");
    }
    assertThat(table.pull(new long[] {KEY})).containsOnly(0);
  }

  @Test
  void damagedAndTruncatedFramesLeaveTheServerServing() throws IOException {
    Random random = new Random(7);
    for (int round = 0; round < 300; round++) {
      byte[] frame = push(round, KEY);
      for (int flips = 0; flips < 3; flips++) {
        frame[random.nextInt(frame.length)] = (byte) random.nextInt();
      }
      try (Socket socket = greeted()) {
        socket
            .getOutputStream()
            .write(frame, 0, random.nextBoolean() ? frame.length : random.nextInt(frame.length));
      }
    }
    long[] untouched = {Long.MIN_VALUE};
    table.push(untouched, new float[] {1, 2});
    assertThat(table.pull(untouched)).containsExactly(-1, -2);
  }

  @Test
  void clientsThatFreezeOnLargeFramesLoseTheirConnectionsToOneThatNeedsTheRoom()
      throws IOException {
    ps.table(TableSpec.sparse("wide", 1_024));
    byte[] pull = pull(idOf("wide"), 1_024, 3_900);
    byte[] begun = Arrays.copyOf(pull, 100);
    wrap(begun).putInt(Frame.LENGTH_AT, Frame.MAX_BYTES);
    List<Socket> frozen = new ArrayList<>();
    try (Socket healthy = greeted()) {
      // Each kind asks for more than the largest budget that a node has.
      for (int client = 0; client < 20; client++) {
        frozen.add(greeted());
        frozen.get(client).getOutputStream().write(client % 2 == 0 ? pull : begun);
      }

      await().atMost(Duration.ofMinutes(1)).until(() -> sessions() < frozen.size());

      assertThat(code(exchange(healthy, pull))).isEqualTo(RowsFrame.OK);
    } finally {
      for (Socket socket : frozen) {
        socket.close();
      }
      ps.drop("wide");
    }
  }

  private byte[] pull(int id, int dim, int keys) {
    byte[] bytes = frameOfOneSection(9, Keys.shardOf(KEY, SHARDS), RowsFrame.READ, 8 * keys);
    ByteBuffer frame = wrap(bytes).position(SECTION + Section.HEADER_BYTES);
    Section.putHeader(frame, SECTION, id, Section.PULL, Section.FLOAT32, 1, keys, dim, 0, 0);
    while (frame.hasRemaining()) {
      frame.putLong(KEY);
    }
    return bytes;
  }

  private int sessions() {
    return Client.of(ps)
        .call(Calls.STATUS, new Calls.StatusRequest(false), Status.class)
        .servers()
        .get(0)
        .sessions();
  }

  private int idOf(String name) {
    return Client.of(ps).call(Calls.OPEN, new Calls.Name(name), Calls.Table.class).table().id();
  }

  private byte[] push(long sequence, long key) {
    byte[] bytes = frameOfOneSection(9, Keys.shardOf(key, SHARDS), RowsFrame.WRITE, 16);
    ByteBuffer frame = wrap(bytes).position(SECTION + Section.HEADER_BYTES);
    frame.putLong(RowsFrame.FIRST_PART + RowsFrame.PART_NUMBER, sequence);
    Section.putHeader(frame, SECTION, tableId, Section.PUSH, Section.FLOAT32, 0, 1, 2, 0, 0);
    frame.putLong(key).putFloat(1).putFloat(1);
    return bytes;
  }

  private byte[] frameOfOneSection(long id, int shard, int kind, int dataBytes) {
    byte[] bytes = new byte[SECTION + Section.HEADER_BYTES + dataBytes];
    ByteBuffer frame = wrap(bytes);
    Frame.putHeader(frame, frame.capacity(), Frame.ROWS, id);
    frame.putLong(RowsFrame.CLIENT, clientId).putInt(RowsFrame.PART_COUNT, 1);
    frame.putInt(RowsFrame.FIRST_PART, frame.capacity() - RowsFrame.FIRST_PART);
    frame.putShort(RowsFrame.FIRST_PART + RowsFrame.PART_SHARD, (short) shard);
    frame.put(RowsFrame.FIRST_PART + RowsFrame.PART_KIND, (byte) kind);
    return bytes;
  }

  private static Socket dial() throws IOException {
    HostPort address = HostPort.parse(cluster.seeds());
    Socket socket = new Socket(address.host(), address.port());
    socket.setSoTimeout(60_000);
    return socket;
  }

  private static Socket greeted() throws IOException {
    Socket socket = dial();
    assertThat(Frame.type(exchange(socket, HELLO))).isEqualTo(Frame.RESULT);
    return socket;
  }

  private static ByteBuffer exchange(Socket socket, byte[] request) throws IOException {
    socket.getOutputStream().write(request);
    return read(socket);
  }

  private static ByteBuffer read(Socket socket) throws IOException {
    byte[] header = socket.getInputStream().readNBytes(Frame.HEADER_BYTES);
    byte[] frame = Arrays.copyOf(header, Frame.length(wrap(header)));
    socket.getInputStream().readNBytes(frame, header.length, frame.length - header.length);
    return wrap(frame);
  }

  private static int code(ByteBuffer reply) {
    assertThat(Frame.type(reply)).isEqualTo(Frame.ROWS_REPLY);
    return reply.getShort(RowsFrame.FIRST_STATUS);
  }

  private static String text(ByteBuffer frame) {
    return new String(Frame.json(frame), UTF_8);
  }

  private static ByteBuffer wrap(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }
}
