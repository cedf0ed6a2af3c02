package io.psnode.shards.shard;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.groups.Groups;
import io.psnode.shards.replica.Replica;
import io.psnode.shards.state.Group;
import io.psnode.shards.state.WriteFence;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A primary's part in sync groups. It holds each rank's pieces until every awaited rank has ended
 * the step, applies their merge once, and answers when that is replicated: the answer is the
 * barrier. Reads that need a later step are held as well.
 */
final class SyncSteps {
  /** The longest that a checkpoint may stop training, in case its leader dies halfway. */
  private static final int CUT_TICKS = Limits.STEP_PATIENCE_MILLIS / Replica.TICK_MILLIS;

  private record Held(ShardRequest request, long untilMillis) {}

  /** What is held for one group. */
  private static final class Waiting {
    List<Held> held = new ArrayList<>();

    /** An index of those of the held pieces that belong to the next step. */
    OpenStep open = new OpenStep();
  }

  private final int shard;
  private final ShardState state;
  private final ReplicatedStore store;
  private final Map<Integer, Waiting> groups = new HashMap<>();

  /** During a checkpoint, the step that each group stops before. */
  private Map<Integer, Long> stops = Map.of();

  private @Nullable Consumer<Map<Integer, Long>> cut;
  private int cutTicksLeft;

  SyncSteps(int shard, ShardState state, ReplicatedStore store) {
    this.shard = shard;
    this.state = state;
    this.store = store;
  }

  void receive(Group group, ShardRequest request) {
    long next = state.nextStep(group.def());
    if (request.kind() == ShardRequest.Kind.STEP && request.number() >= next) {
      ShardResult checked = store.check(request.in(), request.from(), request.to());
      if (!checked.applied()) {
        request.answer(checked, next);
        return;
      }
    }
    if (answerIfDue(request, next)) {
      return;
    }
    Waiting waiting = groups.computeIfAbsent(group.def().id(), id -> new Waiting());
    hold(waiting, new Held(request, store.nowMillis() + request.caller().waitMillis()), next);
    applyIfComplete(group, waiting);
    cutIfReached();
  }

  /** Looks at everything that is held again, after time has passed or the groups have changed. */
  void review() {
    for (Map.Entry<Integer, Waiting> entry : List.copyOf(groups.entrySet())) {
      Group group = store.cluster().group(entry.getKey());
      reexamine(group, entry.getValue());
      if (group == null) {
        groups.remove(entry.getKey());
      } else {
        applyIfComplete(group, entry.getValue());
      }
    }
  }

  void tick() {
    if (cutTicksLeft > 0 && --cutTicksLeft == 0) {
      endCut();
    }
    review();
    cutIfReached();
  }

  Map<Integer, Long> stop(String namespace) {
    endCut();
    stops = nextSteps();
    store.cluster().groups().stream()
        .filter(group -> !group.def().isSyncIn(namespace))
        .forEach(group -> stops.remove(group.def().id()));
    cutTicksLeft = CUT_TICKS;
    return stops;
  }

  void cutAt(Map<Integer, Long> steps, Consumer<Map<Integer, Long>> action) {
    endCut();
    stops = steps;
    cut = action;
    cutTicksLeft = CUT_TICKS;
    review();
    cutIfReached();
  }

  void requireReached(Map<Integer, Long> steps) {
    Group stuck = groupShortOf(steps);
    if (stuck != null) {
      Waiting waiting = groups.getOrDefault(stuck.def().id(), new Waiting());
      throw ErrorCode.FAILED.refusal(
          "step %d has reached only some shards, as shard %d awaits %s. Try again once that step is done, or the job has ended"
              .formatted(
                  state.nextStep(stuck.def()),
                  shard,
                  Groups.describe(stuck, waiting.open.awaited(stuck))));
    }
  }

  void resign(ShardResult retry) {
    groups
        .values()
        .forEach(waiting -> waiting.held.forEach(held -> held.request().answer(retry, 0)));
    groups.clear();
    endCut();
  }

  private boolean answerIfDue(ShardRequest request, long next) {
    if (request.kind() == ShardRequest.Kind.READ && request.number() <= next) {
      // Wait for replication: a joining member starts from the step in this answer, so that step
      // must survive a failover.
      store.answerWhenSafe(request, store.read(request), next);
      return true;
    }
    if (request.kind() == ShardRequest.Kind.STEP && request.number() < next) {
      store.answerWhenSafe(
          request, state.resultOfStep(request.caller().group(), request.number()), next);
      return true;
    }
    return false;
  }

  private static void hold(Waiting waiting, Held held, long next) {
    waiting.held.add(held);
    if (isPieceOf(next, held.request())) {
      waiting.open.add(held.request());
    }
  }

  private void applyIfComplete(Group group, Waiting waiting) {
    int id = group.def().id();
    // Behind the fence, steps go on only as far as the last checkpoint asks.
    long usualStop = WriteFence.isUp(store.cluster()) ? Long.MIN_VALUE : Long.MAX_VALUE;
    while (waiting.open.complete(group)
        && state.nextStep(group.def()) < stops.getOrDefault(id, usualStop)) {
      long step = state.nextStep(group.def());
      ShardResult result;
      try {
        result = apply(group, waiting.open, step);
      } catch (RuntimeException bug) {
        // Fail the step's pieces for good. If they were kept or sent again, a half-applied step
        // could count twice.
        refuse(waiting, step, ShardResult.failed(bug));
        reexamine(group, waiting);
        throw bug;
      }
      if (!result.applied()) {
        refuse(waiting, step, result);
      }
      reexamine(group, waiting);
    }
  }

  private ShardResult apply(Group group, OpenStep open, long step) {
    try {
      ByteBuffer merged =
          StepMerge.merge(open.inOrder(), group.def().sum() ? 1 : open.contributors());
      long keeping = group.def().strict() ? ReplicatedOperation.PREVIOUS_WEIGHTS : 0;
      return store.write(
          ReplicatedOperation.Kind.STEP,
          group.def().id(),
          step,
          keeping,
          merged,
          0,
          merged.limit());
    } catch (Refusal tooLarge) {
      return ShardResult.refused(tooLarge);
    }
  }

  /** The step stays open: its members are still at it, and may send it again. */
  private static void refuse(Waiting waiting, long step, ShardResult result) {
    List<Held> others = new ArrayList<>();
    for (Held held : waiting.held) {
      if (isPieceOf(step, held.request())) {
        held.request().answer(result, step);
      } else {
        others.add(held);
      }
    }
    waiting.held = others;
  }

  private static boolean isPieceOf(long step, ShardRequest request) {
    return request.kind() == ShardRequest.Kind.STEP && request.number() == step;
  }

  /**
   * Answers the held requests that are due, whose member was dropped, or that have timed out, and
   * keeps the rest.
   */
  private void reexamine(@Nullable Group group, Waiting waiting) {
    List<Held> all = waiting.held;
    OpenStep before = waiting.open;
    waiting.held = new ArrayList<>();
    waiting.open = new OpenStep();
    long next = group == null ? 0 : state.nextStep(group.def());
    List<Held> expired = new ArrayList<>();
    for (Held held : all) {
      ShardRequest request = held.request();
      try {
        if (store.groupOf(request.caller()) == null || answerIfDue(request, next)) {
          continue;
        }
      } catch (Refusal dropped) {
        request.answer(ShardResult.refused(dropped), next);
        continue;
      }
      if (request.mustAnswerNow() || store.nowMillis() >= held.untilMillis()) {
        expired.add(held);
      } else {
        hold(waiting, held, next);
      }
    }
    if (group != null && !expired.isEmpty()) {
      List<Integer> awaited = before.awaited(group);
      String whom = awaited.isEmpty() ? "a checkpoint" : Groups.describe(group, awaited);
      ShardResult result =
          ShardResult.refused(
              ErrorCode.WAITING, "shard " + shard + " awaits " + whom + " at step " + next);
      expired.forEach(held -> held.request().answer(result, next));
    }
  }

  private Map<Integer, Long> nextSteps() {
    Map<Integer, Long> steps = new HashMap<>();
    for (Group group : store.cluster().groups()) {
      if (group.def().sync()) {
        steps.put(group.def().id(), state.nextStep(group.def()));
      }
    }
    return steps;
  }

  private void cutIfReached() {
    if (cut != null && groupShortOf(stops) == null) {
      endCut();
      review();
    }
  }

  /** A group without members is not waited for: nobody is left to complete its step. */
  private @Nullable Group groupShortOf(Map<Integer, Long> steps) {
    for (Map.Entry<Integer, Long> step : steps.entrySet()) {
      Group group = store.cluster().group(step.getKey());
      if (group != null && group.anyActive() && state.nextStep(group.def()) < step.getValue()) {
        return group;
      }
    }
    return null;
  }

  private void endCut() {
    Consumer<Map<Integer, Long>> action = cut;
    cut = null;
    stops = Map.of();
    cutTicksLeft = 0;
    if (action != null) {
      action.accept(nextSteps());
    }
  }
}
