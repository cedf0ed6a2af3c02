package io.psnode.shards.simulator;

import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** The program behind {@code bench/simulate}. */
public final class Simulate {
  private static final String USAGE =
      "usage: bench/simulate FIRST COUNT [BUG]\n"
          + "Runs COUNT seeds from FIRST on. A single seed prints its trace.\n"
          + "BUG plants one of "
          + Arrays.toString(PlantedBug.values());
  private static final int MAX_FAILURES = 10;
  private static final int SEEDS_PER_PROGRESS_LINE = 10_000;

  private Simulate() {}

  public static void main(String[] args) {
    System.exit(run(List.of(args)));
  }

  /** Returns the exit code: 1 if a seed failed, and 2 for bad arguments. */
  static int run(List<String> args) {
    long first;
    int count;
    PlantedBug bug;
    try {
      if (args.size() < 2 || args.size() > 3) {
        throw new IllegalArgumentException("expected two or three arguments");
      }
      first = Long.parseLong(args.get(0));
      count = Integer.parseInt(args.get(1));
      bug = PlantedBug.valueOf(args.size() > 2 ? args.get(2).toUpperCase(Locale.ROOT) : "NONE");
      if (count < 1) {
        throw new IllegalArgumentException("COUNT must be at least 1");
      }
    } catch (IllegalArgumentException bad) {
      System.err.println(bad.getMessage() + "\n" + USAGE);
      return 2;
    }
    return run(first, count, bug) == 0 ? 0 : 1;
  }

  private static int run(long first, int count, PlantedBug bug) {
    Tally tally = new Tally();
    long startNanos = System.nanoTime();
    int failures = 0;
    int done = 0;
    while (done < count && failures < MAX_FAILURES) {
      Simulation simulation = new Simulation(first + done, bug);
      simulation.world.tracing = count == 1;
      try {
        simulation.run();
      } catch (AssertionError failure) {
        failures++;
        System.out.println(failure.getMessage());
        if (count == 1) {
          failure.printStackTrace(System.out);
        }
      }
      tally.add(simulation.world);
      if (++done % SEEDS_PER_PROGRESS_LINE == 0 && done < count) {
        System.out.println(summary(first, done, failures, startNanos));
      }
    }
    System.out.println(tally);
    System.out.println(summary(first, done, failures, startNanos));
    return failures;
  }

  private static String summary(long first, int done, int failures, long startNanos) {
    return String.format(
        Locale.ROOT,
        "seeds %d to %d: %d failed; %.1f ms a seed (%.1f ms on the CPU)",
        first,
        first + done - 1,
        failures,
        (System.nanoTime() - startNanos) / 1e6 / done,
        ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1e6 / done);
  }
}
