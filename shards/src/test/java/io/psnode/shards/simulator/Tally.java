package io.psnode.shards.simulator;

import java.util.HashMap;
import java.util.Locale;
import java.util.Map;

/** In how many runs each fault and each hard case occurred. */
final class Tally {
  private final Map<Enum<?>, Long> runsWith = new HashMap<>();
  private long runs;
  private long events;
  private long simulatedMillis;
  private long acknowledged;

  void add(World world) {
    runs++;
    events += world.timeline.eventsScheduled();
    simulatedMillis += world.nowMillis();
    acknowledged += world.audit.acknowledgedWrites();
    world.network.struck.forEach(this::count);
    world.struck.forEach(this::count);
    world.reached.forEach(this::count);
  }

  long runsWith(Enum<?> occurrence) {
    return runsWith.getOrDefault(occurrence, 0L);
  }

  @Override
  public String toString() {
    return table("fault", Fault.values())
        + table("hard case", HardCase.values())
        + String.format(
            Locale.ROOT,
            "%,d runs, %,d events, %,d simulated seconds, %,d acknowledged writes",
            runs,
            events,
            simulatedMillis / 1_000,
            acknowledged);
  }

  private void count(Enum<?> occurrence) {
    runsWith.merge(occurrence, 1L, Long::sum);
  }

  private String table(String title, Enum<?>[] occurrences) {
    StringBuilder text = new StringBuilder(String.format("%-36s %9s%n", title, "runs"));
    for (Enum<?> occurrence : occurrences) {
      text.append(
          String.format(
              Locale.ROOT,
              "  %-34s %,9d %5.1f%%%n",
              occurrence.name().toLowerCase(Locale.ROOT).replace('_', ' '),
              runsWith(occurrence),
              100.0 * runsWith(occurrence) / Math.max(1, runs)));
    }
    return text.toString();
  }
}
