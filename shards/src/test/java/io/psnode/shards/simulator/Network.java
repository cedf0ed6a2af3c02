package io.psnode.shards.simulator;

import java.util.ArrayList;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Delivers messages late, out of order, twice or never. */
final class Network {
  enum Plane {
    CONTROL,
    ROWS,
    CLIENTS
  }

  /** Drops what {@code from} sends {@code to}; the way back is a cut of its own. */
  record Cut(Plane plane, long from, long to) {}

  /**
   * How badly messages fare.
   *
   * @param late the share that takes up to seconds instead of {@code usualMillis}
   */
  record Weather(int usualMillis, double lost, double repeated, double late) {
    /** Messages arrive in order, as on TCP. */
    static final Weather CALM = new Weather(2, 0, 0, 0);
  }

  private static final int ECHOES_PER_PLANE = 12;

  private final Timeline timeline;
  private final Map<Plane, List<Runnable>> delivered = new EnumMap<>(Plane.class);
  private final List<Cut> cuts = new ArrayList<>();
  final Set<Fault> struck = EnumSet.noneOf(Fault.class);
  Weather weather = Weather.CALM;

  Network(Timeline timeline) {
    this.timeline = timeline;
  }

  void send(Plane plane, long from, long to, Runnable arrival) {
    if (isCut(plane, from, to) || strikes(Fault.LOST_MESSAGE, weather.lost())) {
      return;
    }
    timeline.after(delayMillis(), arrival);
    delivered.computeIfAbsent(plane, key -> new ArrayList<>()).add(arrival);
    if (strikes(Fault.REPEATED_MESSAGE, weather.repeated())) {
      timeline.after(timeline.between(1, 1_500), arrival);
    }
  }

  /** Delivers a few messages of each plane again, however long ago they were sent. */
  void echo() {
    for (List<Runnable> past : delivered.values()) {
      struck.add(Fault.ECHO_OF_AN_OLD_MESSAGE);
      for (int left = ECHOES_PER_PLANE; left > 0; left--) {
        timeline.after(timeline.between(1, 3 * weather.usualMillis()), timeline.anyOf(past));
      }
    }
  }

  boolean isCut(Plane plane, long from, long to) {
    return !cuts.isEmpty() && cuts.contains(new Cut(plane, from, to));
  }

  void cut(List<Cut> added) {
    cuts.addAll(added);
  }

  void mend(List<Cut> mended) {
    mended.forEach(cuts::remove);
  }

  void heal() {
    cuts.clear();
    weather = Weather.CALM;
  }

  private boolean strikes(Fault fault, double probability) {
    boolean strikes = timeline.chance(probability);
    if (strikes) {
      struck.add(fault);
    }
    return strikes;
  }

  private int delayMillis() {
    if (weather.equals(Weather.CALM)) {
      return weather.usualMillis();
    }
    return timeline.between(
        1, strikes(Fault.LATE_MESSAGE, weather.late()) ? 2_500 : weather.usualMillis());
  }
}
