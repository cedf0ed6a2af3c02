package io.psnode.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Layout;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.Json;
import io.psnode.transport.RowsFrame;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The state behind some {@link FakeNode}s: plain maps that follow the wire protocol. Absent rows
 * are zeros, and a push subtracts its gradient. It notes every rule that a client breaks.
 */
@SuppressWarnings("ByteBufferBackingArray") // All come from ByteBuffer.allocate.
final class FakeCluster implements AutoCloseable {
  private record WriteId(long client, int shard, long number) {}

  private record RowId(int table, long key) {}

  final List<FakeNode> nodes = new ArrayList<>();
  final List<String> violations = new CopyOnWriteArrayList<>();
  volatile String id = "first";
  volatile String waitingFor = "";

  /** The refusal for each part, by shard; null applies it. */
  volatile IntFunction<ErrorCode> refusals = shard -> null;

  private final int[] primaries;
  private final Map<String, TableDef> tables = new HashMap<>();
  private final Set<Integer> rolledBack = new HashSet<>();
  private final Map<RowId, float[]> rows = new HashMap<>();
  private final Set<WriteId> applied = new HashSet<>();
  private int version = 1;
  private int epoch = 1;
  private int repeatedWrites;
  private Layout outdated;
  private int outdatedAnswers;

  FakeCluster(int nodeCount, int shards) {
    for (int i = 0; i < nodeCount; i++) {
      nodes.add(new FakeNode(this, 0, null));
    }
    primaries = IntStream.range(0, shards).map(shard -> shard % Math.max(1, nodeCount)).toArray();
  }

  String seeds() {
    return nodes.stream().map(FakeNode::address).collect(Collectors.joining(","));
  }

  PsClient connect() {
    return PsClient.connect(seeds());
  }

  PsClient connect(Duration timeout) {
    return PsClient.connect(seeds(), ConnectOptions.defaults().timeout(timeout));
  }

  /** Adds a node that holds no shard. */
  synchronized void join() {
    nodes.add(new FakeNode(this, 0, null));
    version++;
  }

  synchronized int version() {
    return version;
  }

  /** Gives a node's shards to another, or with -1 loses them. */
  synchronized void move(int from, int to) {
    for (int shard = 0; shard < primaries.length; shard++) {
      primaries[shard] = primaries[shard] == from ? to : primaries[shard];
    }
    version++;
    epoch++;
  }

  /** Puts an empty table in the place of this one, as a restore would. */
  synchronized void restore(String name) {
    rolledBack.add(tables.get(name).id());
    tables.put(name, tables.get(name).withId(++version));
  }

  /** The next so many requests for the layout get the present one, whatever changes. */
  synchronized void lagFor(int answers) {
    outdated = layout();
    outdatedAnswers = answers;
  }

  synchronized int repeatedWrites() {
    return repeatedWrites;
  }

  synchronized Object call(String method, byte[] json) {
    return switch (method) {
      case Calls.LAYOUT -> outdatedAnswers-- > 0 ? outdated : layout();
      case Calls.DECLARE -> {
        TableDef declared = Json.read(TableDef.class, json);
        tables.putIfAbsent(declared.name(), declared.withId(++version));
        yield new Calls.Table(version, tables.get(declared.name()), true, List.of());
      }
      case Calls.OPEN -> {
        TableDef table = tables.get(Json.read(Calls.Name.class, json).name());
        if (table == null) {
          throw ErrorCode.NOT_FOUND.refusal("no such table");
        }
        yield new Calls.Table(version, table, false, List.of());
      }
      case Calls.DROP -> throw ErrorCode.RETRY.refusal("the coordinator has changed");
      default -> throw ErrorCode.INVALID.refusal("no method " + method);
    };
  }

  private Layout layout() {
    if (!waitingFor.isEmpty()) {
      return new Layout(0, false, waitingFor, List.of(), List.of());
    }
    return new Layout(
        version,
        true,
        "",
        nodes.stream().map(FakeNode::address).toList(),
        IntStream.of(primaries).mapToObj(primary -> new Layout.Route(epoch, primary)).toList());
  }

  synchronized ByteBuffer rows(FakeNode node, ByteBuffer frame) {
    int parts = frame.getInt(RowsFrame.PART_COUNT);
    ByteBuffer head = allocate(RowsFrame.FIRST_STATUS + parts * RowsFrame.STATUS_BYTES);
    var data = new ByteArrayOutputStream();
    var messages = new ByteArrayOutputStream();
    for (int i = 0, at = RowsFrame.FIRST_PART; i < parts; i++, at += frame.getInt(at)) {
      int shard = frame.getShort(at + RowsFrame.PART_SHARD);
      ErrorCode code = verdict(node, frame, at, shard);
      boolean read = frame.get(at + RowsFrame.PART_KIND) == RowsFrame.READ;
      boolean runs = code == null && (read || isNewWrite(frame, at, shard));
      int section = at + RowsFrame.PART_HEADER_BYTES;
      while (section < at + frame.getInt(at)) {
        ByteBuffer answer = allocate((int) Section.replyBytes(frame, section));
        if (runs) {
          apply(frame, section, shard, answer);
        }
        data.writeBytes(answer.array());
        section += (int) Section.requestBytes(frame, section);
      }
      if (code != null) {
        byte[] message = ("shard " + shard + " says " + code.wireName()).getBytes(UTF_8);
        int status = RowsFrame.FIRST_STATUS + i * RowsFrame.STATUS_BYTES;
        head.putShort(status, (short) code.number());
        head.putInt(status + RowsFrame.STATUS_MESSAGE_BYTES, message.length);
        messages.writeBytes(message);
      }
    }
    ByteBuffer reply = allocate(head.capacity() + data.size() + messages.size());
    reply.put(head).put(data.toByteArray()).put(messages.toByteArray());
    Frame.putHeader(reply, reply.capacity(), Frame.ROWS_REPLY, Frame.id(frame));
    return reply
        .putLong(RowsFrame.REPLY_LAYOUT_VERSION, version)
        .putInt(RowsFrame.REPLY_PART_COUNT, parts);
  }

  private ErrorCode verdict(FakeNode node, ByteBuffer frame, int at, int shard) {
    if (primaries[shard] != nodes.indexOf(node)
        || frame.getInt(at + RowsFrame.PART_EPOCH) != epoch) {
      return ErrorCode.RETRY;
    }
    int table = Section.table(frame, at + RowsFrame.PART_HEADER_BYTES);
    return rolledBack.contains(table) ? ErrorCode.ROLLED_BACK : refusals.apply(shard);
  }

  private boolean isNewWrite(ByteBuffer frame, int at, int shard) {
    long number = frame.getLong(at + RowsFrame.PART_NUMBER);
    long floor = frame.getLong(RowsFrame.FLOOR);
    require(number >= floor && number < floor + Limits.MAX_OPEN_WRITES, "number out of range");
    boolean fresh = applied.add(new WriteId(frame.getLong(RowsFrame.CLIENT), shard, number));
    require(fresh || frame.getInt(RowsFrame.AGE_MILLIS) > 0, "a resend claims to be the first");
    repeatedWrites += fresh ? 0 : 1;
    return fresh;
  }

  private void apply(ByteBuffer frame, int at, int shard, ByteBuffer answer) {
    int op = Section.op(frame, at);
    int count = Section.count(frame, at);
    int width = Section.width(frame, at);
    int element = Section.element(frame, at);
    ByteBuffer values = frame.duplicate().order(ByteOrder.LITTLE_ENDIAN);
    values.position(at + Section.HEADER_BYTES + 8 * count);
    Set<Long> distinct = new HashSet<>();
    for (int i = 0; i < count; i++) {
      long key = frame.getLong(at + Section.HEADER_BYTES + 8 * i);
      require(distinct.add(key), "a key repeats");
      require(Keys.shardOf(key, primaries.length) == shard, "a key is at the wrong shard");
      RowId id = new RowId(Section.table(frame, at), key);
      if (op == Section.DELETE) {
        rows.remove(id);
      } else if (op == Section.PULL) {
        for (float value : rows.getOrDefault(id, new float[width])) {
          put(answer, element, value);
        }
        if ((Section.flags(frame, at) & Section.WANT_FOUND) != 0) {
          int foundAt = (int) Section.valueBytes(element, count, width) + i;
          answer.put(foundAt, (byte) (rows.containsKey(id) ? 1 : 0));
        }
      } else {
        write(rows.computeIfAbsent(id, any -> new float[width]), op, element, values);
      }
    }
  }

  private void write(float[] row, int op, int element, ByteBuffer values) {
    for (int column = 0; column < row.length; column++) {
      float value =
          element == Section.FLOAT32
              ? values.getFloat()
              : HalfFloats.widen(element, values.getShort());
      require(Float.isFinite(value), "a value is not finite");
      row[column] =
          op == Section.ASSIGN ? value : row[column] + (op == Section.PUSH ? -value : value);
    }
  }

  private static void put(ByteBuffer answer, int element, float value) {
    if (element == Section.FLOAT32) {
      answer.putFloat(value);
    } else {
      answer.putShort(HalfFloats.narrow(element, value));
    }
  }

  private void require(boolean holds, String otherwise) {
    if (!holds) {
      violations.add(otherwise);
    }
  }

  static ByteBuffer allocate(int bytes) {
    return ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  @Override
  public void close() {
    nodes.forEach(FakeNode::close);
    if (!violations.isEmpty()) {
      throw new AssertionError("the client broke the protocol: " + violations.get(0));
    }
  }
}
