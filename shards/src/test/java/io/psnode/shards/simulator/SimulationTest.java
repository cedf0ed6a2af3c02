package io.psnode.shards.simulator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.util.EnumSet;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SimulationTest {
  private static final int SEEDS = 1_500;

  @Test
  void everyRuleHoldsThroughEveryFaultAndHardCase() {
    Tally tally = new Tally();
    for (long seed = 1; seed <= SEEDS; seed++) {
      Simulation simulation = new Simulation(seed, PlantedBug.NONE);
      simulation.run();
      tally.add(simulation.world);
    }

    assertThat(EnumSet.allOf(Fault.class))
        .as("%s", tally)
        .allMatch(fault -> tally.runsWith(fault) > SEEDS / 20);
    assertThat(EnumSet.allOf(HardCase.class))
        .as("%s", tally)
        .allMatch(hardCase -> tally.runsWith(hardCase) >= 3);
    assertThat(tally.runsWith(HardCase.HEALED)).isGreaterThan(SEEDS * 9 / 10);
  }

  /** Without the epoch check, a follower's own check of the order usually trips first. */
  @ParameterizedTest
  @CsvSource({
    "NO_EPOCH_CHECK, got operation|COPIES_AGREE|NO_WRITE_LOST",
    "EARLY_ACKNOWLEDGEMENT, NO_WRITE_LOST",
    "RECORDS_NOT_MOVED, COPIES_AGREE",
    "RECORDS_NOT_MOVED, NO_WRITE_DOUBLED",
    "ACKNOWLEDGED_BEFORE_THE_APPEND, NO_WRITE_LOST",
    "CHANGES_NOT_COMMITTED, STREAM_EXACT",
    "POWER_CUT_UNNOTICED, NO_WRITE_LOST|PROGRESS",
    "READS_WITHOUT_A_LEASE, NO_STALE_READ",
    "LEASE_NOT_WAITED_OUT, NO_STALE_READ",
    "PREVIOUS_WEIGHTS_NOT_KEPT, SYNC_EXACT",
    "TORN_STEP_SKIPPED, SYNC_EXACT",
    "RESENT_AS_NEW, NO_WRITE_DOUBLED",
    "VOTE_NOT_AWAITED, ONE_HISTORY"
  })
  void aPlantedBugIsCaught(PlantedBug bug, Pattern symptom) {
    for (long seed = 1; seed <= SEEDS; seed++) {
      Throwable failure = catchThrowable(new Simulation(seed, bug)::run);
      if (failure != null && symptom.matcher(failure.getMessage()).find()) {
        assertThat(failure).hasMessageEndingWith("replay: bench/simulate " + seed + " 1 " + bug);
        return;
      }
    }
    throw new AssertionError(bug + " did not lead to " + symptom + " in " + SEEDS + " seeds");
  }

  @Test
  void aSeedReplaysExactly() {
    for (long seed = 1; seed <= 20; seed++) {
      assertThat(outcomeOf(seed)).isEqualTo(outcomeOf(seed));
    }
  }

  private static List<Object> outcomeOf(long seed) {
    Simulation simulation = new Simulation(seed, PlantedBug.NONE);
    simulation.run();
    return List.of(simulation.world.timeline.eventsScheduled(), simulation.world.state());
  }
}
