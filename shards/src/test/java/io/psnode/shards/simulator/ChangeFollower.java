package io.psnode.shards.simulator;

import io.psnode.api.Initializer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.api.internal.changes.ChangeReader;
import io.psnode.api.internal.changes.PageRequest;
import io.psnode.shards.catalog.Tables;
import io.psnode.shards.rows.Records;
import io.psnode.shards.shard.Caller;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.shards.simulator.Violation.Rule;
import io.psnode.shards.store.Requests;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * A reader of a change stream, which must end exactly equal to its table. The table's rows are
 * rewritten, deleted, evicted and expire. Nobody sends a write to it twice, so those that a
 * failover undoes stay undone.
 */
final class ChangeFollower {
  private static final long CLIENT = 900;
  private static final int KEYS = 24;
  private static final TableDef CHURN =
      TableDef.of(
          TableSpec.sparse("churn", 1).init(Initializer.zeros()).maxRows(16).expireAfterSteps(8));

  private final World world;
  private final Timeline timeline;
  private final String name;
  private final Map<Long, Float> rows = new HashMap<>();
  private Router router;
  private ChangeReader reader;
  private String cursor;
  private long writes;

  /** The number of the step whose answers count. */
  private int step;

  private boolean reading;
  private boolean caughtUp;
  private boolean healed;

  /** In a run with restores, it follows a table that is restored instead. */
  ChangeFollower(World world) {
    this.world = world;
    this.timeline = world.timeline;
    this.name = world.checkpoints == null ? CHURN.name() : RestoredTables.NAMES.get(0);
    if (world.checkpoints == null) {
      world.decide(draft -> Tables.declare(draft, CHURN), decided -> {});
    }
  }

  /** Starts a write, and reads just after it, within the next {@code millis}. */
  void burst(int millis) {
    timeline.after(
        timeline.between(0, millis),
        () -> {
          if (table() != null && !healed) {
            write();
            timeline.after(
                timeline.between(0, 2 * world.network.weather.usualMillis()), this::read);
          }
        });
  }

  /** Call it on a cluster at rest. */
  void verify() {
    healed = true;
    if (table() == null || isLost()) {
      return;
    }
    // A write that was delayed, or the removal of expired rows, may still come between.
    List<Long> before;
    do {
      before = indexes();
      reading = false;
      reader = null;
      read();
      world.await("a change stream that has caught up", () -> caughtUp);
    } while (!before.equals(indexes()));
    Map<Long, Float> stored = new HashMap<>();
    for (int shard = 0; shard < world.shape.shards(); shard++) {
      Requests.scan(world.primary(shard).shards.get(shard).rows(), table())
          .forEach((key, values) -> stored.put(key, values[0]));
    }
    world.require(
        rows.equals(stored), Rule.STREAM_EXACT, () -> "the reader has " + rows + ", not " + stored);
  }

  private TableDef table() {
    return world.state().ready()
        ? world.state().catalog().tables().stream()
            .filter(table -> table.name().equals(name))
            .findAny()
            .orElse(null)
        : null;
  }

  private boolean isLost() {
    return world.state().placements().stream().anyMatch(one -> table().id() < one.lostBelowId());
  }

  private List<Long> indexes() {
    return IntStream.range(0, world.shape.shards())
        .mapToObj(shard -> world.primary(shard).shards.get(shard).index())
        .toList();
  }

  private void write() {
    if (world.checkpoints != null) {
      return;
    }
    int shards = world.shape.shards();
    int shard = timeline.between(0, shards - 1);
    long[] keys =
        IntStream.range(0, KEYS)
            .filter(key -> Keys.shardOf(key, shards) == shard && timeline.chance(0.3))
            .asLongStream()
            .toArray();
    ByteBuffer section =
        timeline.chance(0.3)
            ? Requests.section(table(), Section.DELETE, keys)
            : Requests.push(table(), (float) (1 + writes), keys).putLong(Section.STEP, 1 + writes);
    send(shard, ShardRequest.Kind.WRITE, writes++, section, answer -> {});
  }

  private void send(
      int shard,
      ShardRequest.Kind kind,
      long number,
      ByteBuffer section,
      Consumer<Part.Answer> reply) {
    router = router == null ? new Router(world, 0) : router;
    // The table's id is taken from the newest state, so the server must know that one.
    long version = world.state().version();
    Caller caller = new Caller(CLIENT, number, 0, 0, 0, 0, 0);
    router.send(new Part(shard, version, caller, kind, number, 0, false, section), reply);
  }

  private void read() {
    if (!reading) {
      reading = true;
      caughtUp = false;
      ask();
    }
  }

  private void ask() {
    TableDef table = table();
    int own = ++step;
    if (table == null) {
      reading = false;
      return;
    }
    // A reader that starts anew has nothing but the text of its cursor.
    if (reader == null || reader.table().id() != table.id() || (!healed && timeline.chance(0.1))) {
      reader = new ChangeReader("cluster", table, world.shape.shards(), cursor);
    }
    // Little room makes passes of several pages, which a failover can interrupt.
    List<PageRequest> requests = new ArrayList<>();
    for (PageRequest full : reader.requests()) {
      int room = Math.min(full.room(), healed ? 100 : 3);
      requests.add(new PageRequest(table, full.shard(), full.op(), room, full.words()));
    }
    ChangePage[] pages = new ChangePage[requests.size()];
    for (int i = 0; i < pages.length; i++) {
      ask(requests.get(i), own, pages, i);
    }
    timeline.after(
        healed ? 300 : 150,
        () -> {
          if (step == own && reading) {
            router.fetchLayout();
            reading = false;
            if (healed) {
              read();
            }
          }
        });
  }

  private void ask(PageRequest request, int own, ChangePage[] pages, int index) {
    ByteBuffer section = Records.wrap(new byte[request.requestBytes()]);
    request.writeTo(section, 0);
    ByteBuffer early =
        world.bug == PlantedBug.CHANGES_NOT_COMMITTED ? peek(request, section) : null;
    if (early != null) {
      timeline.after(1, () -> hear(request, own, pages, index, early));
    }
    send(
        request.shard(),
        ShardRequest.Kind.READ,
        0,
        section,
        answer -> {
          if (answer.done()) {
            hear(request, own, pages, index, answer.data());
          } else {
            world.require(
                answer.verdict().refusal() != ErrorCode.INVALID
                    && answer.verdict().refusal() != ErrorCode.FAILED,
                Rule.PROPER_ANSWERS,
                () -> "a change stream got " + answer.verdict());
          }
        });
  }

  /** What the primary would answer if it did not wait for its backups. */
  private ByteBuffer peek(PageRequest request, ByteBuffer section) {
    if (world.placement(request.shard()).primary() == null) {
      return null;
    }
    var shard = world.primary(request.shard()).shards.get(request.shard());
    try {
      return shard.serving() ? Requests.read(shard.rows(), section) : null;
    } catch (Refusal refused) {
      return null;
    }
  }

  private void hear(PageRequest request, int own, ChangePage[] pages, int index, ByteBuffer data) {
    if (step != own || !reading || pages[index] != null) {
      return;
    }
    pages[index] = ChangePage.read(request, data, 0);
    world.require(
        !pages[index].has(ChangePage.RESTART)
            || world.checkpoints != null
            || world.struck.contains(Fault.FULL_MEMORY),
        Rule.STREAM_EXACT,
        () -> "a cursor did not survive, though every server had memory for its deletions");
    if (Arrays.asList(pages).contains(null)) {
      return;
    }
    ChangeReader.Update update = reader.accept(List.of(pages));
    if (update != null) {
      apply(update);
    }
    reading = !caughtUp && (healed || !reader.awaitsExpiry());
    if (reading && reader.awaitsExpiry()) {
      int waiting = ++step;
      timeline.after(200, () -> askIfStillAt(waiting));
    } else if (reading) {
      ask();
    }
  }

  private void askIfStillAt(int waiting) {
    if (step == waiting) {
      ask();
    }
  }

  private void apply(ChangeReader.Update update) {
    if (update.reset() && cursor != null) {
      world.reached(HardCase.STREAM_STARTED_AGAIN);
    }
    if (update.reset()) {
      rows.clear();
    }
    Arrays.stream(update.deleted()).forEach(rows::remove);
    for (int i = 0; i < update.keys().length; i++) {
      rows.put(update.keys()[i], update.values()[i]);
    }
    cursor = update.cursor();
    caughtUp = update.caughtUp();
  }
}
