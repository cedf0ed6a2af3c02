package io.psnode.trainer.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.psnode.client.Schedule;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RateScheduleTest {
  @ParameterizedTest
  @CsvSource({
    "CONSTANT, 1",
    "STEP, 0.5",
    "LINEAR, 0.6",
    "POLYNOMIAL, 0.4",
    "EXPONENTIAL, 0.2836",
    "COSINE, 0.6"
  })
  void eachShapeWarmsUpAndThenSpansTheRestOfTheJob(RateSchedule.Shape shape, double halfway) {
    Schedule schedule = new RateSchedule(shape, 1, 20, 0.2, 0.5, 0, 2).over(220, 4);
    assertThat(schedule.at(9)).isEqualTo(0.5);
    assertThat(schedule.at(20)).isEqualTo(1);
    assertThat(schedule.at(120)).isCloseTo(halfway, within(1e-4));
  }
}
