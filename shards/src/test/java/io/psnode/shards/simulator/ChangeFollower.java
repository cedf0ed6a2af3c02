package io.psnode.shards.simulator;

import io.psnode.api.Initializer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.api.internal.changes.ChangeReader;
import io.psnode.api.internal.changes.PageRequest;
import io.psnode.client.internal.rows.FrameSizes;
import io.psnode.client.internal.rows.RowCall;
import io.psnode.client.internal.rows.StepContext;
import io.psnode.client.internal.rows.TableOperation;
import io.psnode.client.internal.rows.TableRef;
import io.psnode.shards.catalog.Tables;
import io.psnode.shards.rows.Records;
import io.psnode.shards.simulator.Violation.Rule;
import io.psnode.shards.store.Requests;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * A reader of a change stream, which must end exactly equal to its table. The table's rows are
 * rewritten, deleted, evicted and expire. Writes to it are given up at once, so those that a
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
  private final SimulatedClient client;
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
    this.client =
        new SimulatedClient(world, CLIENT, 0, FrameSizes.USUAL, Workload.SLOW_TICK_MILLIS);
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
    TableRef table = SimulatedClient.handle(table());
    float[] gradients = Requests.filled(keys.length, (float) ++writes);
    TableOperation write =
        timeline.chance(0.3)
            ? SimulatedClient.operation(table(), Section.DELETE, keys)
            : new TableOperation(table, Section.PUSH, 0, keys, gradients, null, 0, writes);
    run(
        () -> client.calls.batch(List.of(write), StepContext.NO_GROUP, client.deadline(1)),
        (call, failure) -> {});
  }

  private void run(Supplier<RowCall> make, BiConsumer<RowCall, PsException> then) {
    // The table's id is taken from the newest state, so the server must know that one.
    client.nodes.sawVersion(world.state().version());
    client.whenConnected(
        () -> {
          RowCall call = make.get();
          client.run(call, failure -> then.accept(call, failure));
        });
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
    if (world.bug == PlantedBug.CHANGES_NOT_COMMITTED) {
      List<ChangePage> early = requests.stream().map(this::peek).toList();
      if (!early.contains(null)) {
        timeline.after(1, () -> hear(own, early));
      }
    }
    run(
        () -> client.calls.pages(SimulatedClient.handle(table), requests, client.deadline(500)),
        (call, failure) -> {
          if (failure == null) {
            hear(own, call.pages());
          } else {
            refused(own, failure);
          }
        });
  }

  private void refused(int own, PsException failure) {
    ErrorCode code = SimulatedClient.codeOf(failure);
    world.require(
        code != ErrorCode.INVALID && code != ErrorCode.FAILED,
        Rule.PROPER_ANSWERS,
        () -> "a change stream got " + failure);
    if (step == own && healed) {
      timeline.after(200, () -> askIfStillAt(own));
    } else if (step == own) {
      reading = false;
    }
  }

  /** What the primary would answer if it did not wait for its backups. */
  private ChangePage peek(PageRequest request) {
    if (world.placement(request.shard()).primary() == null) {
      return null;
    }
    var shard = world.primary(request.shard()).shards.get(request.shard());
    ByteBuffer section = Records.wrap(new byte[request.requestBytes()]);
    request.writeTo(section, 0);
    try {
      return shard.serving()
          ? ChangePage.read(request, Requests.read(shard.rows(), section), 0)
          : null;
    } catch (Refusal refused) {
      return null;
    }
  }

  private void hear(int own, List<ChangePage> pages) {
    if (step != own || !reading) {
      return;
    }
    step++;
    world.require(
        pages.stream().noneMatch(page -> page.has(ChangePage.RESTART))
            || world.checkpoints != null
            || world.struck.contains(Fault.FULL_MEMORY),
        Rule.STREAM_EXACT,
        () -> "a cursor did not survive, though every server had memory for its deletions");
    ChangeReader.Update update = reader.accept(pages);
    if (update != null) {
      apply(update);
    }
    reading = !caughtUp && (healed || !reader.awaitsExpiry());
    if (reading && reader.awaitsExpiry()) {
      int waiting = step;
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
