package io.psnode.client;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Layout;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.Handshake;
import io.psnode.transport.Json;
import io.psnode.transport.RowsFrame;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

/** The bytes that python/tests/test_vectors.py holds the Python client and the server to. */
class WireVectorsTest {
  record Vectors(List<Key> keys, List<Seed> seeds, List<Half> floats, List<Exchange> frames) {}

  record Key(long key, long hash, Map<Integer, Integer> shardByCount) {}

  record Seed(String name, long seed) {}

  record Half(
      String float32,
      String float16,
      String float16Widened,
      String bfloat16,
      String bfloat16Widened) {}

  record Exchange(
      String name,
      String wireType,
      String op,
      List<Long> keys,
      @Nullable List<List<Float>> values,
      @Nullable Double lr,
      long step,
      @Nullable List<List<Float>> rows,
      @Nullable List<Boolean> found,
      String request,
      String reply) {}

  private static final int DIM = 3;
  private static final HexFormat HEX = HexFormat.of();

  private static Vectors vectors() throws IOException {
    try (InputStream in = WireVectorsTest.class.getResourceAsStream("/wire-vectors.json")) {
      return Json.read(Vectors.class, Objects.requireNonNull(in).readAllBytes());
    }
  }

  @Test
  void keyHashShardsAndSeeds() throws IOException {
    for (Key key : vectors().keys()) {
      assertEquals(key.hash(), Keys.hash(key.key()));
      key.shardByCount()
          .forEach((count, shard) -> assertEquals(shard, Keys.shardOf(key.key(), count)));
    }
    for (Seed seed : vectors().seeds()) {
      assertEquals(seed.seed(), TableSpec.sparse(seed.name(), 1).seed());
    }
  }

  @Test
  void sixteenBitFloats() throws IOException {
    for (Half half : vectors().floats()) {
      float value = Float.intBitsToFloat(HexFormat.fromHexDigits(half.float32()));
      assertRounds(Section.FLOAT16, value, half.float16(), half.float16Widened());
      assertRounds(Section.BFLOAT16, value, half.bfloat16(), half.bfloat16Widened());
    }
  }

  private static void assertRounds(int element, float value, String narrow, String wide) {
    short bits = HalfFloats.narrow(element, value);
    assertEquals(narrow, HEX.toHexDigits(bits));
    assertEquals(wide, HEX.toHexDigits(Float.floatToRawIntBits(HalfFloats.widen(element, bits))));
  }

  @Test
  void theClientsFrames() throws IOException {
    for (Exchange exchange : vectors().frames()) {
      var type = ConnectOptions.WireType.valueOf(exchange.wireType().toUpperCase(Locale.ROOT));
      try (Recorder node = new Recorder(HEX.parseHex(exchange.reply()));
          PsClient ps =
              PsClient.connect(node.address(), ConnectOptions.defaults().wireType(type))) {
        run(exchange, ps.table("t"));
        assertEquals(List.of(exchange.request()), node.requests, exchange.name());
      }
    }
  }

  private static void run(Exchange exchange, SparseTable table) {
    long[] keys = exchange.keys().stream().mapToLong(Long::longValue).toArray();
    Double lr = exchange.lr();
    Batch batch = lr == null ? Batch.create() : Batch.create().lr(lr).step(exchange.step());
    switch (exchange.op()) {
      case "push" -> batch.push(table, keys, flat(exchange.values())).run();
      case "assign" -> table.assign(keys, flat(exchange.values()));
      case "add" -> table.add(keys, flat(exchange.values()));
      case "delete" -> table.delete(keys);
      default -> {
        float[] rows = new float[keys.length * DIM];
        boolean[] found = new boolean[keys.length];
        table.pull(keys, rows, Missing.ZEROS, found);
        assertArrayEquals(flat(exchange.rows()), rows, exchange.name());
        assertEquals(String.valueOf(exchange.found()), Arrays.toString(found), exchange.name());
      }
    }
  }

  private static float[] flat(@Nullable List<List<Float>> rows) {
    float[] values = new float[Objects.requireNonNull(rows).size() * DIM];
    for (int i = 0; i < values.length; i++) {
      values[i] = rows.get(i / DIM).get(i % DIM);
    }
    return values;
  }

  /** A node that keeps each ROWS frame, less the fields that vary, and gives it a set reply. */
  private static final class Recorder implements AutoCloseable {
    final List<String> requests = new CopyOnWriteArrayList<>();
    private final ServerSocket listener = new ServerSocket(0, 8, InetAddress.getLoopbackAddress());
    private final byte[] reply;

    Recorder(byte[] reply) throws IOException {
      this.reply = reply;
      untilClosed(
          () -> {
            while (true) {
              Socket link = listener.accept();
              untilClosed(() -> serve(link));
            }
          });
    }

    String address() {
      return "localhost:" + listener.getLocalPort();
    }

    private void serve(Socket link) throws IOException {
      try (link) {
        InputStream in = link.getInputStream();
        for (byte[] start = in.readNBytes(4); start.length == 4; start = in.readNBytes(4)) {
          int length = ByteBuffer.wrap(start).order(LITTLE_ENDIAN).getInt();
          ByteBuffer frame = ByteBuffer.allocate(length).order(LITTLE_ENDIAN);
          link.getOutputStream().write(answer(frame.put(start).put(in.readNBytes(length - 4))));
        }
      }
    }

    @SuppressWarnings("ByteBufferBackingArray") // each buffer here wraps a whole array
    private byte[] answer(ByteBuffer frame) {
      long id = Frame.id(frame);
      if (Frame.type(frame) != Frame.ROWS) {
        String method = Frame.type(frame) == Frame.CALL ? Frame.method(frame) : "hello";
        return Frame.of(Frame.RESULT, id, Json.write(result(method))).array();
      }
      frame.putLong(Frame.ID_AT, 0).putLong(RowsFrame.LAYOUT_VERSION, 0);
      frame.putLong(RowsFrame.CLIENT, 0).putInt(RowsFrame.WAIT_MILLIS, 0);
      for (int at = RowsFrame.FIRST_PART; at < frame.capacity(); at += frame.getInt(at)) {
        frame.putLong(at + RowsFrame.PART_NUMBER, 0);
      }
      requests.add(HEX.formatHex(frame.array()));
      return ByteBuffer.wrap(reply).order(LITTLE_ENDIAN).putLong(Frame.ID_AT, id).array();
    }

    private Object result(String method) {
      Layout.Route route = new Layout.Route(1, 0);
      TableDef table = TableDef.of(TableSpec.sparse("t", DIM)).withId(1);
      Handshake.Node node = new Handshake.Node(1, address(), address(), Map.of());
      return switch (method) {
        case "hello" -> new Handshake.Welcome("ps-node", "one", node, false);
        case Calls.LAYOUT -> new Layout(1, true, "", List.of(address()), List.of(route, route));
        case Calls.OPEN -> new Calls.Table(1, table, false, List.of());
        default -> new Calls.None();
      };
    }

    private interface Loop {
      void run() throws IOException;
    }

    private static void untilClosed(Loop loop) {
      new Thread(
              () -> {
                try {
                  loop.run();
                } catch (IOException e) {
                  // The test has closed the socket.
                }
              })
          .start();
    }

    @Override
    public void close() throws IOException {
      listener.close();
    }
  }
}
