package io.psnode.trainer.number;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.internal.Keys;
import io.psnode.trainer.feature.ParsedRows;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class EncodingFitterTest {
  private final Random random = new Random(1);
  private final NumberSample sample = new NumberSample();

  @Test
  void sparseWordsKeepTheirProportionsWhileSparseYearsAreCentered() {
    for (int row = 0; row < 2_000; row++) {
      offer(
          random.nextInt(4) == 0
              ? Map.of(100L, 2_000.0 + random.nextInt(25))
              : Map.of((long) random.nextInt(10), 0.07 + 0.001 * random.nextDouble()));
    }
    NumberEncoding encoding = EncodingFitter.forPairs(sample, false);
    assertThat(encoding.defaultScale()).isBetween(0.07, 0.071);
    assertThat(encoding.scales()).extracting(NumberScale::key).containsExactly(100L);
    assertThat(encoding.scales().get(0).center()).isBetween(2_010.0, 2_014.0);
  }

  @Test
  void aColumnOfMostlyZerosKeepsItsDetailAndAnOutlierChangesNoScale() {
    offer(Map.of(1L, 1e30));
    for (int row = 0; row < 8_000; row++) {
      offer(Map.of(1L, row % 10 == 0 ? 1 + random.nextDouble() : 0));
    }
    NumberScale scale = EncodingFitter.forTable(sample, List.of()).scales().get(0);
    assertThat(scale.cuts()).hasSizeGreaterThan(10);
    assertThat(scale.scale()).isBetween(0.4, 0.5);
    assertThat(scale.standardize(1e30)).isLessThan(20);
  }

  @Test
  void theSampleIsBoundedAndSpreadOverSortedRows() {
    for (int row = 0; row < 500_000; row++) {
      offer(Map.of(1L, (double) row));
    }
    assertThat(sample.rows()).isBetween(10_000, 50_000);
    assertThat(EncodingFitter.forTable(sample, List.of()).scales().get(0).center())
        .isBetween(245_000.0, 255_000.0);
  }

  /** Stored models depend on these keys and values. */
  @Test
  void theEncodingOfVersionTwoNeverChanges() {
    NumberScale scale = new NumberScale(7, 10, 2, 3, new double[] {9, 11}, 0.5f);
    ParsedRows rows = new ParsedRows(0);
    NumberEncoder encoder =
        NumberEncoder.of(new NumberEncoding(List.of(), List.of(scale), 4, false));
    encoder.addPair(7, 11, rows);
    encoder.addPair(7, 18.5, rows);
    encoder.addPair(8, 2, rows);
    assertThat(IntStream.range(0, 5).mapToObj(rows::value))
        .containsExactly(0.5f, 0.5f, (float) (3 + Math.log(2.25)), 0.5f, 0.5f);
    long start = (Keys.hash(7) ^ 'q') * 0x100000001B3L;
    assertThat(IntStream.range(0, 5).mapToObj(rows::key))
        .containsExactly(
            7L, (start ^ '1') * 0x100000001B3L, 7L, (start ^ '2') * 0x100000001B3L, 8L);
  }

  private void offer(Map<Long, Double> numbers) {
    ParsedRows row = new ParsedRows(0);
    numbers.forEach(row::addRawNumber);
    row.endRow(random.nextInt(2), 1, 0);
    sample.offer(row, 0);
  }
}
