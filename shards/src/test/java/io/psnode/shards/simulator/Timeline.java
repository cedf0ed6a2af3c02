package io.psnode.shards.simulator;

import java.util.List;
import java.util.PriorityQueue;
import java.util.SplittableRandom;

/** The only clock and the only source of chance in a run. */
final class Timeline {
  private record Event(long millis, long order, Runnable action) implements Comparable<Event> {
    @Override
    public int compareTo(Event other) {
      return millis != other.millis
          ? Long.compare(millis, other.millis)
          : Long.compare(order, other.order);
    }
  }

  private final PriorityQueue<Event> events = new PriorityQueue<>();
  private final SplittableRandom random;
  private long nowMillis;
  private long scheduled;

  Timeline(long seed) {
    random = new SplittableRandom(seed);
  }

  long nowMillis() {
    return nowMillis;
  }

  long eventsScheduled() {
    return scheduled;
  }

  void after(long millis, Runnable action) {
    events.add(new Event(nowMillis + millis, scheduled++, action));
  }

  void runFor(long millis) {
    long end = nowMillis + millis;
    while (!events.isEmpty() && events.element().millis() <= end) {
      Event event = events.remove();
      nowMillis = event.millis();
      event.action().run();
    }
    nowMillis = end;
  }

  /** From {@code least} to {@code most}, both included. */
  int between(int least, int most) {
    return random.nextInt(least, most + 1);
  }

  boolean chance(double probability) {
    return probability > 0 && random.nextDouble() < probability;
  }

  <T> T anyOf(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
