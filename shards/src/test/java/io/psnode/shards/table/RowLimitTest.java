package io.psnode.shards.table;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.store.Requests;
import io.psnode.shards.store.RowStore;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@code max_rows} over several shards, each with a backup. */
class RowLimitTest {
  private final Arena arena = new Arena(1L << 30);
  private final List<RowStore> primaries = new ArrayList<>();
  private final List<RowStore> backups = new ArrayList<>();
  private TableDef table;

  private void create(int shards, long maxRows) {
    for (int shard = 0; shard < shards; shard++) {
      primaries.add(new RowStore(arena, shard, shards));
      backups.add(new RowStore(arena, shard, shards));
    }
    limit(maxRows);
  }

  private void limit(long maxRows) {
    table = Requests.table(1, TableSpec.sparse("t", 1).maxRows(maxRows));
    Stream.concat(primaries.stream(), backups.stream()).forEach(store -> store.define(table));
  }

  @AfterEach
  void close() {
    Stream.concat(primaries.stream(), backups.stream()).forEach(RowStore::close);
  }

  private void push(long from, long to) {
    for (int shard = 0; shard < primaries.size(); shard++) {
      int own = shard;
      long[] keys =
          LongStream.range(from, to)
              .filter(key -> Keys.shardOf(key, primaries.size()) == own)
              .toArray();
      ByteBuffer push = Requests.push(table, 1, keys);
      backups
          .get(shard)
          .replay(push, 0, push.limit(), 0, primaries.get(shard).write(push, 0, push.limit(), 0));
      long evicted = primaries.get(shard).stats().get(0).evicted();
      primaries.get(shard).maintain(0);
      assertThat(primaries.get(shard).stats().get(0).evicted())
          .as("nothing is left to timing")
          .isEqualTo(evicted);
    }
  }

  private long rows() {
    return primaries.stream().mapToLong(store -> store.stats().get(0).rows()).sum();
  }

  @ParameterizedTest
  @CsvSource({"1, 900", "3, 900", "16, 900", "64, 900", "16, 5", "7, 50000"})
  void noRowGoesWithinTheLimitAndAFullTableHasExactlySoMany(int shards, int maxRows) {
    create(shards, maxRows);
    push(0, maxRows);
    assertThat(rows()).isEqualTo(maxRows);

    int batch = Math.max(100, maxRows / 10);
    for (long first = maxRows; first < 3L * maxRows + 1_000; first += batch) {
      push(first, first + batch);
      assertThat(rows())
          .isBetween(
              (long) maxRows, maxRows + 5 * (long) (Math.sqrt((double) maxRows * shards) + shards));
    }
    assertThat(rows()).isEqualTo(maxRows);
  }

  @Test
  void aPromotedBackupGoesOnEvicting() {
    create(4, 900);
    push(0, 3_000);
    for (int shard = 0; shard < 4; shard++) {
      backups.set(shard, primaries.set(shard, backups.get(shard)));
    }
    push(3_000, 3_020);
    assertThat(rows()).isEqualTo(900);
  }

  @Test
  void aRaisedLimitHasYetToBeReached() {
    create(4, 900);
    push(0, 3_000);
    limit(2_000);
    push(3_000, 4_100);
    assertThat(rows()).isEqualTo(2_000);
  }
}
