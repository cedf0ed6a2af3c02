package io.psnode.shards.changes;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.api.internal.changes.ChangeCursor;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.api.internal.changes.ChangeReader;
import io.psnode.api.internal.changes.PageRequest;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.rows.Records;
import io.psnode.shards.snapshot.Snapshot;
import io.psnode.shards.store.Requests;
import io.psnode.shards.store.RowStore;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Change streams and exports of one store. */
class ChangeStreamTest {
  private static final TableSpec PLAIN =
      TableSpec.sparse("t", 3).optimizer(Optimizer.sgd(1)).init(Initializer.zeros());

  private final Map<Long, Float> copy = new HashMap<>();
  private Arena arena = new Arena(1L << 30);
  private RowStore store = new RowStore(arena, 0, 1);
  private TableDef table;
  private String cursor;
  private int resets;
  private int sent;
  private int pages;

  @AfterEach
  void nothingLeaks() {
    store.close();
    assertThat(arena.used()).isZero();
  }

  private void define(TableSpec spec) {
    table = Requests.table(7, spec);
    store.define(table);
  }

  private void push(long from, long to) {
    Requests.write(store, Requests.push(table, 1, LongStream.range(from, to).toArray()));
  }

  private void delete(long from, long to) {
    long[] keys = LongStream.range(from, to).toArray();
    Requests.write(store, Requests.section(table, Section.DELETE, keys));
  }

  private Map<Long, Float> stored() {
    Map<Long, Float> rows = new HashMap<>();
    Requests.scan(store, table).forEach((key, values) -> rows.put(key, values[0]));
    return rows;
  }

  private ChangePage read(int op, int room, long... words) {
    PageRequest request = new PageRequest(table, 0, op, room, words);
    ByteBuffer section = Records.wrap(new byte[request.requestBytes()]);
    request.writeTo(section, 0);
    ByteBuffer reply = Requests.read(store, section);
    ChangePage page = ChangePage.read(request, reply, 0);
    int used = 8 * (page.deleted().length + page.keys().length) + 4 * page.values().length;
    assertThat(reply.position(Section.PAGE_HEADER_BYTES + used))
        .as("unused room")
        .isEqualTo(ByteBuffer.allocate(reply.remaining()));
    pages++;
    return page;
  }

  private void apply(long[] deleted, long[] keys, float[] values) {
    Arrays.stream(deleted).forEach(copy::remove);
    for (int i = 0; i < keys.length; i++) {
      copy.put(keys[i], values[i * table.dim()]);
    }
    sent += keys.length + deleted.length;
  }

  private void follow(int maxRoom, Runnable betweenPages) {
    sent = 0;
    pages = 0;
    ChangeReader reader = new ChangeReader("c", table, 1, cursor);
    for (boolean caughtUp = false; !caughtUp; betweenPages.run()) {
      PageRequest request = reader.requests().get(0);
      ChangeReader.Update update =
          reader.accept(
              List.of(read(request.op(), Math.min(maxRoom, request.room()), request.words())));
      if (update != null) {
        if (update.reset()) {
          resets++;
          copy.clear();
        }
        apply(update.deleted(), update.keys(), update.values());
        cursor = update.cursor();
        caughtUp = update.caughtUp();
      }
    }
  }

  private void follow() {
    follow(Integer.MAX_VALUE, () -> store.maintain(0));
  }

  /** Replaces the store with one that was built from its snapshot. */
  private void move() {
    RowStore fresh = new RowStore(arena, 0, 1);
    try (Snapshot snapshot = store.snapshot()) {
      snapshot.drainPreserved().forEach(fresh::install);
      for (byte[] chunk; (chunk = snapshot.next()) != null; ) {
        fresh.install(chunk);
      }
    }
    store.close();
    store = fresh;
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4})
  void aReaderEndsEqualWhateverComesBetweenItsPages(int seed) {
    define(seed % 2 == 0 ? PLAIN : PLAIN.maxRows(2_000).expireAfterSteps(60).admitAfter(2));
    Random random = new Random(seed);
    Runnable disturb =
        () -> {
          int from = random.nextInt(3_000);
          switch (random.nextInt(40)) {
            case 0 -> move();
            case 1, 2 -> delete(from, from + random.nextInt(150));
            case 3, 4, 5, 6, 7, 8 -> push(from, from + random.nextInt(200));
            default -> store.maintain(0);
          }
        };
    push(0, 3_000);
    for (int round = 0; round < 30; round++) {
      for (int writes = random.nextInt(60); writes > 0; writes--) {
        disturb.run();
      }
      follow(1 + random.nextInt(100), disturb);
      follow();
      assertThat(copy.equals(stored())).as("round " + round).isTrue();
    }
    assertThat(resets).isEqualTo(1);
  }

  @Test
  void aPollCostsWhatChangedAndSendsARowOnce() {
    define(PLAIN);
    push(0, 600_000);
    follow();
    for (int i = 0; i < 1_000; i++) {
      push(10, 20);
    }
    delete(15, 25);
    follow();
    assertThat(sent).isEqualTo(15);
    assertThat(pages).as("a walk over this index would take five").isEqualTo(2);
    follow();
    assertThat(pages).isEqualTo(1);

    for (int tick = 0; tick < 301; tick++) {
      store.readers().tick();
    }
    push(0, 10);
    follow();
    assertThat(sent).isEqualTo(10);
    assertThat(pages).as("the journal of a silent reader has lapsed").isGreaterThan(4);
  }

  @Test
  void aCursorSurvivesAMoveUntilItsDeletionsAreForgotten() {
    define(PLAIN);
    push(0, 80_000);
    follow();
    delete(0, 20_001);
    move();
    move();
    follow();
    assertThat(List.of(resets, sent)).containsExactly(1, 20_001);
    delete(0, 70_000);
    move();
    follow();
    assertThat(List.of(resets, sent, copy.size())).containsExactly(2, 10_000, 10_000);
  }

  @Test
  void aTableThatEvictsForMemoryIsFollowedWithoutSnapshots() {
    arena = new Arena(2 << 20);
    store = new RowStore(arena, 0, 1);
    define(PLAIN.whenFull(TableSpec.WhenFull.EVICT));
    for (int key = 0; key < 90_000; key += 500) {
      push(key, key + 500);
      follow();
    }
    assertThat(Requests.stats(store, table).evicted()).isGreaterThan(10_000);
    assertThat(copy.equals(stored())).isTrue();
    assertThat(resets).isEqualTo(1);
  }

  @Test
  void aDenseSnapshotHasTheBlocksThatWereNeverWritten() {
    define(TableSpec.dense("t", 100_000).init(Initializer.constant(5)).optimizer(Optimizer.sgd(1)));
    push(3, 4);
    follow();
    assertThat(copy).hasSize(98).containsEntry(3L, 4f).containsEntry(97L, 5f);
  }

  @Test
  void positionsThatNoPageGaveAreRefused() {
    define(PLAIN);
    push(0, 10);
    assertThatThrownBy(() -> read(Section.CHANGES, 5, 9, 0, 0, 0)).hasMessageContaining("ahead");
    assertThatThrownBy(() -> read(Section.CHANGES, 5, 2, 1, 0, 0)).hasMessageContaining("no page");
    assertThatThrownBy(() -> read(Section.CHANGES, 5, 1, 2, -1, 0)).hasMessageContaining("no page");
    assertThatThrownBy(() -> new ChangeReader("c", table, 1, "monday"))
        .hasMessageContaining("no cursor");
  }

  /** Users store cursors, and the Python tests pin the same text. */
  @Test
  void aCursorIsAStoredFormat() {
    String text = "AQcAAAABYwUAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAaf7Png==";
    assertThat(new ChangeCursor("c", 7, List.of(new long[] {5, 0, 0, 0})).text()).isEqualTo(text);
    assertThat(ChangeCursor.parse(text + "\n").text()).isEqualTo(text);
  }

  /** Returns the export's tick. Rows are written, deleted and expire between its pages. */
  private long export(long after) {
    Map<Long, Float> instant = stored();
    long tick = read(Section.EXPORT, 0, 1, PageRequest.OPEN, after + 1, 0).words()[0];
    assertThat(store.congested()).isTrue();
    read(Section.EXPORT, 0, 1, PageRequest.RESUME, 0, 0);
    assertThat(store.congested()).isFalse();
    ChangePage page;
    long number = 2;
    do {
      push(40 * number, 40 * number + 300);
      delete(3_000 - 20 * number, 3_010 - 20 * number);
      store.maintain(0);
      page = read(Section.EXPORT, 200, 1, number++, 0, 0);
      apply(page.deleted(), page.keys(), page.values());
    } while (page.flags() == 0);
    assertThat(page.flags()).isEqualTo(ChangePage.ENDED);
    assertThat(copy.equals(instant)).isTrue();
    return tick;
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 25})
  void anExportAndItsChangesEachShowOneInstant(int expireAfterSteps) {
    define(PLAIN.expireAfterSteps(expireAfterSteps));
    push(0, 3_000);
    long tick = export(-1);
    for (int i = 0; i < 12; i++) {
      push(2_900, 2_950);
    }
    export(export(tick));
  }

  @Test
  void aSilentExportLetsWritesGoOnAndIsDropped() {
    define(PLAIN);
    push(0, 10);
    read(Section.EXPORT, 0, 1, PageRequest.OPEN, 0, 0);
    for (int tick = 0; tick < 3; tick++) {
      store.readers().tick();
    }
    read(Section.EXPORT, 0, 2, PageRequest.OPEN, 0, 0);
    assertThat(store.congested()).as("nor may the next one hold them at once").isFalse();
    push(0, 10);
    assertThat(read(Section.EXPORT, 0, 1, PageRequest.RESUME, 0, 0).flags())
        .isEqualTo(ChangePage.RESTART);
  }
}
