package io.psnode.shards.load;

import io.psnode.shards.state.Group;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;

/**
 * Times the ranks of sync groups at one shard. A rank waits from the arrival of its step's last
 * piece until the shard applies that step, and it waits for the ranks whose pieces are missing.
 * Every rank ends every step at every shard, so one shard can speak for all.
 */
public final class StepWaits {
  /** The shard that keeps the time. */
  public static final int SHARD = 0;

  /** Events come at least with every tick, so a longer silence is this node's own pause. */
  private static final long LONGEST_SILENCE_MILLIS = 1_000;

  /** By rank: the step that it is at, and its waits. */
  public record Report(int group, List<Long> steps, List<RankWaits.Shares> shares) {}

  private static final class Timing {
    final RankWaits waits = new RankWaits();

    /** By rank: the step after the last one that it has ended. */
    final long[] steps;

    long untilMillis;

    Timing(Group group, long nowMillis) {
      steps = new long[group.seats().size()];
      untilMillis = nowMillis;
    }
  }

  private final ToLongFunction<Group> openStep;
  private final Map<Integer, Timing> groups = new HashMap<>();

  /** {@code openStep} tells the step that the shard will apply next. */
  public StepWaits(ToLongFunction<Group> openStep) {
    this.openStep = openStep;
  }

  /** Call it before the shard takes the piece, which may close the step. */
  public void ended(Group group, int rank, long step, long nowMillis) {
    Timing timing = groups.computeIfAbsent(group.def().id(), id -> new Timing(group, nowMillis));
    advance(group, timing, nowMillis);
    timing.steps[rank] = Math.max(timing.steps[rank], step + 1);
  }

  /** Forgets all but the {@code known} groups. */
  public void tick(List<Group> known, long nowMillis) {
    if (!groups.isEmpty()) {
      groups.keySet().retainAll(known.stream().map(group -> group.def().id()).toList());
      timed(known).forEach(group -> advance(group, timingOf(group), nowMillis));
    }
  }

  public List<Report> reports(List<Group> known) {
    return timed(known).stream().map(group -> report(group, timingOf(group))).toList();
  }

  private List<Group> timed(List<Group> known) {
    return known.stream()
        .filter(group -> groups.containsKey(group.def().id()) && group.anyActive())
        .toList();
  }

  private Timing timingOf(Group group) {
    return Objects.requireNonNull(groups.get(group.def().id()));
  }

  private Report report(Group group, Timing timing) {
    long open = openStep.applyAsLong(group);
    List<Long> steps =
        IntStream.range(0, timing.steps.length)
            .mapToObj(rank -> Math.max(timing.steps[rank], group.awaits(rank) ? open : 0))
            .toList();
    return new Report(group.def().id(), steps, timing.waits.shares(steps.size()));
  }

  private void advance(Group group, Timing timing, long nowMillis) {
    long millis = nowMillis - timing.untilMillis;
    timing.untilMillis = nowMillis;
    if (millis <= 0 || millis > LONGEST_SILENCE_MILLIS) {
      return;
    }
    long open = openStep.applyAsLong(group);
    BitSet waiting = new BitSet();
    BitSet awaited = new BitSet();
    for (int rank = 0; rank < timing.steps.length; rank++) {
      if (group.awaits(rank)) {
        (timing.steps[rank] > open ? waiting : awaited).set(rank);
      }
    }
    timing.waits.add(millis, waiting, awaited, waiting.cardinality() + awaited.cardinality());
  }
}
