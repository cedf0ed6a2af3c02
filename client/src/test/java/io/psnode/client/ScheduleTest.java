package io.psnode.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.psnode.api.PsException;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class ScheduleTest {
  @Test
  void eachScheduleFollowsItsFormula() {
    assertRates(Schedule.constant(2), 2, 2, 2);
    assertRates(Schedule.step(8, 2, 0.5), 8, 8, 4, 4, 2);
    assertRates(Schedule.exponential(8, 0.5), 8, 4, 2, 1);
    assertRates(Schedule.linear(5, 1, 4), 5, 4, 3, 2, 1, 1);
    assertRates(Schedule.polynomial(17, 1, 4, 2), 17, 10, 5, 2, 1, 1);
    assertRates(Schedule.cosine(5, 1, 3), 5, 4, 2, 1, 1);
  }

  @Test
  void aWarmUpComesBeforeTheSchedule() {
    assertRates(Schedule.linear(4, 0, 2).warmUp(4), 1, 2, 3, 4, 4, 2, 0);
    assertRates(Schedule.linear(4, 0, 2).warmUp(0), 4, 2, 0);
  }

  @Test
  void nonsenseIsRefusedByName() {
    assertThatThrownBy(() -> Schedule.cosine(0.1, 0, 0))
        .isInstanceOf(PsException.Invalid.class)
        .hasMessageContaining("steps is 0");
    assertThatThrownBy(() -> Schedule.constant(Double.NaN)).hasMessageContaining("lr is NaN");
  }

  private static void assertRates(Schedule schedule, double... expected) {
    double[] rates = LongStream.range(0, expected.length).mapToDouble(schedule::at).toArray();
    assertThat(rates).containsExactly(expected, within(1e-12));
  }
}
