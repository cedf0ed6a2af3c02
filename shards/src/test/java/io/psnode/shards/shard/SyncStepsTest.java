package io.psnode.shards.shard;

import static io.psnode.shards.shard.LoneShard.NARROW;
import static io.psnode.shards.shard.LoneShard.WIDE;
import static io.psnode.shards.store.Requests.join;
import static io.psnode.shards.store.Requests.pull;
import static io.psnode.shards.store.Requests.push;
import static io.psnode.shards.store.Requests.section;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Section;
import io.psnode.shards.groups.Groups;
import io.psnode.shards.replica.Replica;
import io.psnode.shards.shard.LoneShard.Call;
import io.psnode.shards.state.WriteFence;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SyncStepsTest {
  /** In this order they add up to 1. With the last one anywhere else, they add up to 0. */
  private static final float[] TOUCHY = {1e8f, -1e8f, 1};

  private static LoneShard group(int size, boolean sum, boolean strict) {
    return new LoneShard(new GroupDef(0, "job", GroupDef.SYNC, size, sum, strict, 0, -1, 1_000, 0));
  }

  private static void assertRefused(Call call, ErrorCode code, String message) {
    assertThat(call.answers()).extracting(ShardResult::refusal).containsExactly(code);
    assertThat(call.answers().get(0).message()).contains(message);
  }

  @Test
  void aStepThatABugBreaksOffFailsAndIsNotTriedAgain() {
    LoneShard job = group(2, true, true);
    Call held = job.step(0, 0, 1);
    held.in().limit(1);
    assertThatThrownBy(() -> job.step(1, 0, 1)).isInstanceOf(IndexOutOfBoundsException.class);
    job.shard.tick(0);
    assertRefused(held, ErrorCode.FAILED, "the server failed");
  }

  @ParameterizedTest
  @CsvSource({"0,1,2", "0,2,1", "1,0,2", "1,2,0", "2,0,1", "2,1,0"})
  void ranksAndPiecesAreAddedInOrderHoweverTheyArrive(int first, int second, int third) {
    LoneShard ranks = group(3, true, true);
    LoneShard pieces = group(1, true, true);
    for (int next : List.of(first, second, third)) {
      ranks.step(next, 0, TOUCHY[next]);
      pieces.piece(0, 0, next, next == 2, push(NARROW, TOUCHY[next], 0));
    }

    assertThat(ranks.weight()).isEqualTo(-1);
    assertThat(pieces.weight()).isEqualTo(-1);
  }

  @ParameterizedTest
  @CsvSource({"true, -1", "false, -3"})
  void onlyAStrictGroupAnswersAPullForTheLastStepWithItsWeights(boolean strict, float pulled) {
    LoneShard job = group(1, true, strict);
    job.step(0, 0, 1);
    job.step(0, 1, 2);

    assertThat(job.pull(0, 1).out().getFloat(0)).isEqualTo(pulled);
    assertThat(job.pull(0, 2).out().getFloat(0)).isEqualTo(-3);
    assertThat(job.shard.rows().previous().holds(job.groupId)).isEqualTo(strict);

    job.decide(draft -> Groups.leave(draft, job.groupId, 0, 1, 2, true, 0));
    job.shard.tick(0);
    job.step(0, 0, 1);
    assertThat(job.shard.rows().previous().holds(job.groupId)).isFalse();
    assertThat(job.weight()).as("after a late repeat").isEqualTo(-3);
  }

  @Test
  void anExportThatOpensAgainLetsTheHeldStepThroughAndHoldsTheNext() {
    LoneShard job = group(1, true, false);
    assertThat(job.openExport(7)).isZero();
    Call held = job.step(0, 0, 1);
    assertThat(held.answers()).isEmpty();

    assertThat(job.openExport(7)).isOne();

    assertThat(held.answers()).containsExactly(ShardResult.DONE);
    assertThat(job.step(0, 1, 1).answers()).isEmpty();
  }

  @Test
  void anAssignInAStepIsThatOfTheLowestRank() {
    LoneShard job = group(3, false, true);
    job.piece(2, 0, 0, true, section(NARROW, Section.ASSIGN, new long[] {1, 0}, 7, 9));
    job.piece(1, 0, 0, true, section(NARROW, Section.ASSIGN, new long[] {0}, 5));
    job.piece(0, 0, 0, true, join());
    assertThat(pull(job.shard.rows(), NARROW, 0, 1)).containsExactly(5, 7);
    assertThat(job.pull(0, 0).out().getFloat(0)).isZero();

    job.piece(0, 1, 0, true, section(NARROW, Section.ASSIGN, new long[] {0}, 5));
    job.step(1, 1, 1);
    assertRefused(job.step(2, 1, 1), ErrorCode.INVALID, "both push to a table and assign it");
  }

  @Test
  void theMeanCountsEveryRankOverAnyKeysTablesAndElements() {
    LoneShard lone = group(4, false, true);
    long[] many = LongStream.range(0, 100).toArray();
    lone.piece(0, 0, 0, true, join(push(WIDE, 4, many), push(NARROW, 8, 0)));
    float[] halves = {4, 8, 12};
    lone.piece(
        1, 0, 0, true, section(WIDE, Section.PUSH, Section.FLOAT16, new long[] {99}, halves));
    lone.piece(2, 0, 0, true, push(WIDE, 20, -1));
    lone.piece(3, 0, 0, true, join());

    assertThat(pull(lone.shard.rows(), WIDE, 0, 99, -1))
        .containsExactly(-1, -1, -1, -2, -3, -4, -5, -5, -5);
    assertThat(lone.weight()).isEqualTo(-2);
  }

  @Test
  void theAnswerIsTheBarrierAndRepeatsCountOnce() {
    LoneShard lone = group(2, true, true);
    List<Call> early = List.of(lone.step(0, 0, 1), lone.step(0, 0, 1), lone.pull(0, 1));
    assertThat(early).allMatch(call -> call.answers().isEmpty());

    lone.step(1, 0, 2);

    assertThat(early).allMatch(call -> call.answers().equals(List.of(ShardResult.DONE)));
    assertThat(early.get(2).out().getFloat(0)).isEqualTo(-3);
    assertThat(lone.step(1, 0, 2).answers()).containsExactly(ShardResult.DONE);
    assertThat(lone.weight()).isEqualTo(-3);
  }

  @Test
  void aStepGoesOnWithoutADroppedRankUnlessTheGroupIsStrict() {
    LoneShard lenient = group(2, false, false);
    LoneShard strict = group(2, false, true);
    for (LoneShard lone : List.of(lenient, strict)) {
      lone.step(0, 0, 6);
      Call half = lone.piece(1, 0, 0, false, push(NARROW, 100, 0));
      lone.drop(1);
      assertRefused(half, ErrorCode.DROPPED, "rank 1 of group 'job'");
    }

    assertThat(lenient.weight()).isEqualTo(-6);
    assertThat(strict.weight()).isZero();
  }

  @Test
  void aWaitEndsByNamingWhoIsAwaited() {
    LoneShard lone = group(4, true, true);
    Call held = lone.step(0, 0, 1);
    lone.shard.tick(LoneShard.WAIT_MILLIS);

    assertRefused(held, ErrorCode.WAITING, "awaits ranks 1-3 of group 'job' at step 0");
  }

  @Test
  void aBadPieceFailsAloneAndMayBeSentAgain() {
    LoneShard lone = group(2, true, true);
    Call good = lone.step(0, 0, 1);
    assertRefused(lone.step(1, 0, Float.NaN), ErrorCode.INVALID, "t101");
    assertThat(good.answers()).isEmpty();

    lone.step(1, 0, 2);
    assertThat(lone.weight()).isEqualTo(-3);
  }

  @Test
  void aSumThatOverflowsFailsEveryRankAndLeavesTheStepOpen() {
    LoneShard lone = group(2, true, true);
    List.of(lone.step(0, 0, Float.MAX_VALUE), lone.step(1, 0, Float.MAX_VALUE))
        .forEach(call -> assertRefused(call, ErrorCode.INVALID, "t101"));

    lone.step(0, 0, 1);
    lone.step(1, 0, 2);
    assertThat(lone.weight()).isEqualTo(-3);
  }

  @Test
  void aCheckpointCutsBetweenTheStepsThatItNames() {
    LoneShard lone = group(1, true, true);
    assertThat(lone.shard.stopSteps(Namespaces.DEFAULT)).isEqualTo(Map.of(lone.groupId, 0L));
    lone.step(0, 0, 1);
    lone.step(0, 1, 10);
    assertThat(lone.weight()).isZero();

    List<Float> weightsAtCut = new ArrayList<>();
    lone.shard.cutAtSteps(Map.of(lone.groupId, 1L), reached -> weightsAtCut.add(lone.weight()));

    assertThat(weightsAtCut).containsExactly(-1f);
    assertThat(lone.weight()).isEqualTo(-11);
  }

  @Test
  void aHeldStepIsNotAppliedAfterTheLastCut() {
    LoneShard lone = group(1, true, true);
    lone.decide(draft -> WriteFence.raise(draft, 1));
    lone.step(0, 0, 1);
    Call held = lone.step(0, 1, 10);
    assertThat(lone.weight()).isZero();
    lone.shard.cutAtSteps(Map.of(lone.groupId, 1L), reached -> {});
    lone.shard.tick(LoneShard.WAIT_MILLIS);

    assertThat(lone.weight()).isEqualTo(-1);
    assertRefused(held, ErrorCode.WAITING, "awaits a checkpoint");
  }

  @Test
  void anAbandonedCheckpointHoldsStepsOnlyForAWhile() {
    LoneShard lone = group(1, true, true);
    lone.shard.stopSteps(Namespaces.DEFAULT);
    for (long millis = 0; millis < Limits.STEP_PATIENCE_MILLIS; millis += Replica.TICK_MILLIS) {
      lone.shard.tick(millis);
    }

    assertThat(lone.step(0, 0, 1).answers()).containsExactly(ShardResult.DONE);
  }
}
