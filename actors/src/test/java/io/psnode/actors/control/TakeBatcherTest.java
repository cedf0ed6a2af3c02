package io.psnode.actors.control;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.actors.control.TakeBatcher.Answer;
import io.psnode.actors.control.TakeBatcher.Answers;
import io.psnode.actors.control.TakeBatcher.Batch;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.GroupCalls.Seat;
import io.psnode.transport.GroupCalls.Take;
import io.psnode.transport.GroupCalls.Taken;
import io.psnode.transport.Json;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class TakeBatcherTest {
  private record Sent(Batch batch, CompletableFuture<Answers> reply) {}

  private final List<Sent> sent = new ArrayList<>();
  private final TakeBatcher batcher =
      new TakeBatcher(
          batch -> {
            sent.add(new Sent(batch, new CompletableFuture<>()));
            return sent.get(sent.size() - 1).reply();
          });

  @Test
  void aLoneTakeGoesAtOnceAndThoseBehindItTogether() {
    List<CompletableFuture<Taken>> results =
        IntStream.range(0, TakeBatcher.MAX_TAKES + 3).mapToObj(rank -> take(rank, "")).toList();
    assertThat(sent).hasSize(1);

    grantAll();

    assertThat(sent)
        .extracting(each -> each.batch().takes().size())
        .containsExactly(1, TakeBatcher.MAX_TAKES, 2);
    for (int rank = 0; rank < results.size(); rank++) {
      assertThat(results.get(rank)).isCompletedWithValue(new Taken(rank, false));
    }
    take(0, "");
    assertThat(sent).hasSize(4);
  }

  @Test
  void aTakeWithAHugeSourceTravelsAlone() {
    for (int length : List.of(1, 1, 1, TakeBatcher.MAX_CHARS + 1, 1)) {
      take(0, "x".repeat(length));
    }

    grantAll();

    assertThat(sent).extracting(each -> each.batch().takes().size()).containsExactly(1, 2, 1, 1);
  }

  @Test
  void aRefusalConcernsOnlyItsOwnTake() {
    take(0, "");
    CompletableFuture<Taken> refused = take(1, "");
    CompletableFuture<Taken> granted = take(2, "");
    reply(0, List.of(Answer.of(new Taken(0, false))));

    reply(1, List.of(Answer.of(ErrorCode.DROPPED.refusal("gone")), Answer.of(new Taken(-1, true))));

    assertThat(codeOf(refused)).isEqualTo(ErrorCode.DROPPED);
    assertThat(granted).isCompletedWithValue(new Taken(-1, true));
  }

  @Test
  void allAreToldToRetryWhenTheCoordinatorIsLost() {
    List<CompletableFuture<Taken>> results = List.of(take(0, ""), take(1, ""));

    sent.get(0).reply().completeExceptionally(ErrorCode.RETRY.refusal("no answer"));

    assertThat(results).extracting(TakeBatcherTest::codeOf).containsOnly(ErrorCode.RETRY);
    CompletableFuture<Taken> again = take(7, "");
    grantAll();
    assertThat(again).isCompletedWithValue(new Taken(7, false));
  }

  private CompletableFuture<Taken> take(int rank, String source) {
    return batcher.take(new Take(new Seat(1, rank, rank + 1), "q", source, 100, 1, -1));
  }

  /** Gives each take its rank as its ticket. An answer may add a batch to the list. */
  private void grantAll() {
    for (int batch = 0; batch < sent.size(); batch++) {
      reply(
          batch,
          sent.get(batch).batch().takes().stream()
              .map(take -> Answer.of(new Taken(take.seat().rank(), false)))
              .toList());
    }
  }

  private void reply(int batch, List<Answer> answers) {
    sent.get(batch).reply().complete(Json.read(Answers.class, Json.write(new Answers(answers))));
  }

  private static ErrorCode codeOf(CompletableFuture<Taken> result) {
    assertThat(result).isCompletedExceptionally();
    return result.handle((taken, failure) -> Refusal.of(failure).code()).join();
  }
}
