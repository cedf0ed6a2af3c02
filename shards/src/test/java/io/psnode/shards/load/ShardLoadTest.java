package io.psnode.shards.load;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.psnode.api.internal.Section;
import io.psnode.shards.load.KeySample.HotKey;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ShardLoadTest {
  private final SplittableRandom random = new SplittableRandom(1);
  private final KeySample sample = new KeySample(8_192, 1);

  @Test
  void findsKeysThatHoldTheSamePlaceInEveryRequest() {
    for (int request = 0; request < 20_000; request++) {
      long[] keys = random.longs(64).toArray();
      keys[1] = Long.MIN_VALUE;
      keys[2] = request % 2 == 0 ? 7 : keys[2];
      add(pull(1, keys));
    }

    assertThat(sample.total()).isEqualTo(20_000 * 64);
    List<HotKey> hottest = sample.hottest();
    assertThat(hottest).map(HotKey::key).containsExactly(Long.MIN_VALUE, 7L);
    assertThat(hottest.get(0).uses()).isCloseTo(20_000, withinPercentage(30));
    assertThat(hottest.get(1).uses()).isCloseTo(10_000, withinPercentage(40));
  }

  @ParameterizedTest
  @ValueSource(ints = {10, 100, 1_000, 3_000, 10_000, 1_000_000})
  void evenTrafficMakesNoKeyHotByChanceBeItLightOrHeavy(int distinct) {
    for (int keys : List.of(100, 1_000, 8_000, 1_000_000)) {
      KeySample even = new KeySample(8_192, 1);
      ByteBuffer request = pull(1, random.longs(keys, 0, distinct).toArray());
      even.add(request, 0, request.limit());
      assertThat(even.hottest()).as("of %d keys", keys).isEmpty();
    }
  }

  @Test
  void countsLightTrafficExactlyAndKeepsTablesApart() {
    for (int request = 0; request < 10; request++) {
      add(pull(1, 5, 5, 5, 100 + request));
      add(pull(2, 5));
    }
    assertThat(sample.hottest())
        .containsExactlyInAnyOrder(new HotKey(1, 5, 30), new HotKey(2, 5, 10));
  }

  @ParameterizedTest
  @ValueSource(ints = {Section.SCAN, Section.CHANGES, Section.EXPORT})
  void aPageOfRowsNamesNoKeys(int op) {
    add(section(1, op, 1_000));
    assertThat(sample.total()).isZero();
  }

  @Test
  void reportsOnlyAWindowThatItWatchedFromEndToEnd() {
    ShardLoad load = new ShardLoad(32);
    ByteBuffer three = pull(1, 1, 2, 3);
    load.add(three, 0, three.limit(), 4_000);
    load.add(three, 0, three.limit(), 5_000);
    assertThat(load.lastWindow()).isNull();

    load.tick(true, 10_000);
    assertThat(load.lastWindow().total()).isEqualTo(3);
    load.tick(true, 15_000);
    assertThat(load.lastWindow().total()).isZero();

    load.tick(false, 16_000);
    load.tick(true, 20_000);
    assertThat(load.lastWindow()).as("as a backup").isNull();
    load.tick(true, 60_000);
    assertThat(load.lastWindow()).as("after a pause").isNull();
  }

  private void add(ByteBuffer sections) {
    sample.add(sections, 0, sections.limit());
  }

  private static ByteBuffer pull(int table, long... keys) {
    ByteBuffer section = section(table, Section.PULL, keys.length);
    for (int i = 0; i < keys.length; i++) {
      section.putLong(Section.HEADER_BYTES + Long.BYTES * i, keys[i]);
    }
    return section;
  }

  private static ByteBuffer section(int table, int op, int count) {
    int bytes = (int) Section.requestBytes(op, Section.FLOAT32, count, 1);
    ByteBuffer section = ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
    Section.putHeader(section, 0, table, op, Section.FLOAT32, 0, count, 1, 0, 0);
    return section;
  }
}
