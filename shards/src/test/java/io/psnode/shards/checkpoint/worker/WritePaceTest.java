package io.psnode.shards.checkpoint.worker;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.function.LongSupplier;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WritePaceTest {
  @ParameterizedTest
  @CsvSource({
    "0, true, true, 2000",
    "4000000, true, true, 2000",
    "20000000, true, true, 0",
    "1000, false, true, 0",
    "0, false, true, 45000",
    "0, true, false, 0"
  })
  void aSaveFailsOnlyIfTheStoreHangsOrKeepsWritesWaiting(
      long bytesPerSecond, boolean holdingWrites, boolean inStore, long failsAtMillis) {
    WritePace pace = new WritePace(0);
    LongSupplier aMinute =
        () -> {
          for (long millis = 100; millis <= 60_000; millis += 100) {
            if (pace.look(millis, bytesPerSecond * millis / 1_000, holdingWrites) != null) {
              return millis;
            }
          }
          return 0;
        };
    long failedAt = inStore ? pace.timing(aMinute::getAsLong) : aMinute.getAsLong();
    assertThat(failedAt).isEqualTo(failsAtMillis);
  }
}
