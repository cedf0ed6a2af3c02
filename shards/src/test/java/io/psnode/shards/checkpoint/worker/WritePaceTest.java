package io.psnode.shards.checkpoint.worker;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Set;
import java.util.function.LongSupplier;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WritePaceTest {
  @ParameterizedTest
  @CsvSource({
    "0, 500, true, 2000",
    "4000000, 500, true, 2000",
    "20000000, 500, true, 0",
    "20000000, 3000, true, 2000",
    "1000, 0, true, 0",
    "0, 0, true, 45000",
    "0, 3000, false, 0"
  })
  void aSaveFailsOnlyIfTheStoreHangsOrKeepsWritesWaiting(
      long bytesPerSecond, long eachHoldMillis, boolean inStore, long failsAtMillis) {
    WritePace pace = new WritePace(0);
    LongSupplier aMinute =
        () -> {
          for (long millis = 100; millis <= 60_000; millis += 100) {
            Set<Object> holds = eachHoldMillis == 0 ? Set.of() : Set.of(millis / eachHoldMillis);
            if (pace.look(millis, bytesPerSecond * millis / 1_000, holds) != null) {
              return millis;
            }
          }
          return 0;
        };
    long failedAt = inStore ? pace.timing(aMinute::getAsLong) : aMinute.getAsLong();
    assertThat(failedAt).isEqualTo(failsAtMillis);
  }
}
