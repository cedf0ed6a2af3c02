package io.psnode.trainer.shuffle;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.dataset.MiniBatch;
import io.psnode.trainer.dataset.Read;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.format.ReadOptions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongPredicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ShuffleTest {
  private static final int ROWS = 100_000;
  private static final int BATCH = 250;

  /** A fifth of the file. */
  private static final int SMALL_WINDOW = 40_000;

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({"0,40000", "3,40000", "12,40000", "0,1000000", "7,1000000", "150,1000"})
  void everyRowComesOnceInAnEpoch(int ranks, int window) throws IOException {
    try (Dataset data = sortedByLabel("\n")) {
      Shuffle shuffle = new Shuffle(data, 5, BATCH, ranks, window);
      assertThat(shuffle.pieces() % Math.max(1, ranks)).isZero();
      assertThat(ids(shuffle, 1).stream().mapToLong(id -> id).sorted().toArray())
          .isEqualTo(LongStream.range(0, ROWS).toArray());
    }
  }

  @Test
  void aSortedFileIsMixedThoughItDoesNotFitInAWindow() throws IOException {
    try (Dataset data = sortedByLabel("\n")) {
      List<Long> ids = ids(new Shuffle(data, 5, BATCH, 0, SMALL_WINDOW), 0);
      for (int from = 0; from < ROWS; from += BATCH) {
        assertThat(ids.subList(from, from + BATCH).stream().filter(id -> id >= ROWS / 2).count())
            .isBetween(BATCH * 3L / 10, BATCH * 7L / 10);
      }
    }
  }

  @Test
  void theOrderDependsOnSeedAndEpochButNotOnTheFilesBytes() throws IOException {
    try (Dataset unix = sortedByLabel("\n");
        Dataset spaced = sortedByLabel("  \r\n\r\n")) {
      List<Long> order = ids(new Shuffle(unix, 5, BATCH, 0, SMALL_WINDOW), 0);
      assertThat(ids(new Shuffle(spaced, 5, BATCH, 0, SMALL_WINDOW), 0)).isEqualTo(order);
      assertThat(ids(new Shuffle(unix, 6, BATCH, 0, SMALL_WINDOW), 0)).isNotEqualTo(order);
      assertThat(ids(new Shuffle(unix, 5, BATCH, 0, SMALL_WINDOW), 1)).isNotEqualTo(order);
    }
  }

  @Test
  void twoViewsShareOutTheRows() throws IOException {
    try (Dataset data = sortedByLabel("\n")) {
      LongPredicate held = row -> row % 7 == 0 || row < 3_000;
      for (LongPredicate part : List.of(held, held.negate())) {
        assertThat(
                ids(new Shuffle(data.select(part), 5, BATCH, 3, SMALL_WINDOW), 0).stream()
                    .mapToLong(id -> id)
                    .sorted()
                    .toArray())
            .isEqualTo(LongStream.range(0, ROWS).filter(part).toArray());
      }
    }
  }

  private Dataset sortedByLabel(String lineEnd) throws IOException {
    String text =
        IntStream.range(0, ROWS)
            .mapToObj(row -> (row < ROWS / 2 ? "0 " : "1 ") + row + ":1" + lineEnd)
            .collect(Collectors.joining());
    Path file = Read.write(folder, "rows" + lineEnd.length(), text);
    return Read.open(file, ReadOptions.of(Format.LIBSVM));
  }

  private static List<Long> ids(Shuffle shuffle, int epoch) {
    List<Long> ids = new ArrayList<>();
    List<Shuffle.Piece> pieces = shuffle.epoch(epoch);
    try (BatchLoader loader = new BatchLoader(shuffle)) {
      for (int at = 0; at < pieces.size(); at++) {
        // Every other guess at the next piece is wrong.
        Shuffle.Piece guess = pieces.get((at + 1 + at % 2) % pieces.size());
        for (MiniBatch batch : loader.load(pieces.get(at), guess)) {
          Read.rows(batch).forEach(row -> ids.addAll(row.features().keySet()));
        }
      }
    }
    return ids;
  }
}
