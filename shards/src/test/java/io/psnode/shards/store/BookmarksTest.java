package io.psnode.shards.store;

import static io.psnode.shards.store.Requests.join;
import static io.psnode.shards.store.Requests.pull;
import static io.psnode.shards.store.Requests.push;
import static io.psnode.shards.store.Requests.scan;
import static io.psnode.shards.store.Requests.section;
import static io.psnode.shards.store.Requests.table;
import static io.psnode.shards.store.Requests.write;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.rows.Records;
import io.psnode.shards.table.Table;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class BookmarksTest {
  private static final TableDef TABLE =
      table(1, TableSpec.sparse("t", 1).optimizer(Optimizer.sgd(1)).init(Initializer.zeros()));

  static IntStream seeds() {
    return IntStream.range(0, 20);
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void aPushReachesItsOwnRowsWhateverHappenedSinceItsPull(int seed) {
    Random random = new Random(seed);
    Map<Long, Float> model = new HashMap<>();
    List<long[]> pulled = new ArrayList<>();
    try (RowStore store = new RowStore(new Arena(1 << 26), 0, 1)) {
      store.define(TABLE);
      for (int round = 1; round < 400; round++) {
        long[] fresh =
            random.longs(0, 64 + 8L * round).distinct().limit(random.nextInt(60)).toArray();
        int action = random.nextInt(100);
        if (action < 35) {
          pulled.add(
              LongStream.concat(mostlyPresent(fresh, model), LongStream.of(-round)).toArray());
          pull(store, TABLE, pulled.get(pulled.size() - 1));
        } else if (action < 60 && !pulled.isEmpty()) {
          long[] keys = pulled.remove(random.nextInt(pulled.size()));
          // Another order must not matter, nor a second section that has the same keys.
          Arrays.sort(keys, 0, random.nextInt(2) * keys.length);
          write(store, join(push(TABLE, -1, keys), push(TABLE, -1, keys)));
          Arrays.stream(keys).forEach(key -> model.merge(key, 2f, Float::sum));
        } else if (action < 85) {
          write(store, push(TABLE, -1, fresh));
          Arrays.stream(fresh).forEach(key -> model.merge(key, 1f, Float::sum));
        } else if (action < 99) {
          write(store, section(TABLE, Section.DELETE, fresh));
          Arrays.stream(fresh).forEach(model::remove);
        } else {
          store.drop(TABLE.id());
          store.define(TABLE);
          model.clear();
        }
      }
      Map<Long, Float> stored = new HashMap<>();
      scan(store, TABLE).forEach((key, row) -> stored.put(key, row[0]));
      assertThat(stored).isEqualTo(model);
    }
  }

  private static LongStream mostlyPresent(long[] like, Map<Long, Float> model) {
    return model.keySet().stream()
        .skip(like.length % 7)
        .limit(like.length)
        .mapToLong(key -> key)
        .filter(key -> key >= 0);
  }

  @Test
  void eachOfManyPullsSparesOnePushItsSearch() {
    Arena arena = new Arena(1 << 26);
    Table table = new Table(TABLE, arena, 0, 1);
    Bookmarks bookmarks = new Bookmarks();
    long[][] batches = new long[26][];
    Arrays.setAll(batches, n -> LongStream.range(300L * n, 300L * n + 300).toArray());
    for (long[] keys : batches) {
      ParsedSection fill = new ParsedSection(table, push(TABLE, 1, keys), 0);
      new Write(arena, List.of(fill), Scratch.get(), new OverflowedRows()).decide(0, false, false);
    }

    for (int step = 0; step < 3; step++) {
      for (long[] keys : batches) {
        ParsedSection pull = new ParsedSection(table, section(TABLE, Section.PULL, keys), 0);
        Reads.answer(
            pull, Records.wrap(new byte[4 * keys.length]), 0, Scratch.get(), bookmarks, null);
      }
      for (long[] keys : batches) {
        assertThat(isFound(table, keys, bookmarks)).isTrue();
        assertThat(isFound(table, keys, bookmarks)).isFalse();
      }
    }
    table.close();
  }

  private static boolean isFound(Table table, long[] keys, Bookmarks bookmarks) {
    ByteBuffer section = push(TABLE, 1, keys);
    ParsedSection push = new ParsedSection(table, section, 0);
    push.validateWrite(Scratch.get());
    bookmarks.recall(push, Scratch.get());
    return push.indexVersion == table.rows.index.version() && push.missing == 0;
  }
}
