package io.psnode.actors.control;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.GroupCalls.Take;
import io.psnode.transport.GroupCalls.Taken;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Sends the takes of a node's clients to the coordinator in batches, since a message between nodes
 * costs far more than a take. One batch is under way at a time, and the takes that arrive meanwhile
 * form the next, so a lone take waits for nothing. Thread-safe.
 */
final class TakeBatcher {
  /** {@link Batch} to {@link Answers}, at the coordinator. */
  static final String METHOD = "queue.take_batch";

  // These keep a batch, and refusals that quote its queues' sources, within one control message.
  static final int MAX_TAKES = 64;
  static final int MAX_CHARS = 32 << 10;

  record Batch(List<Take> takes) {}

  /** One for each take of the batch, in its order. */
  record Answers(List<Answer> answers) {}

  /** Without {@code taken} it is a refusal, with that {@link ErrorCode#number} and reason. */
  record Answer(@Nullable Taken taken, int code, String reason) {
    static Answer of(Taken taken) {
      return new Answer(taken, 0, "");
    }

    static Answer of(Refusal refusal) {
      return new Answer(null, refusal.code().number(), refusal.getMessage());
    }
  }

  private record Caller(Take take, CompletableFuture<Taken> result) {
    void answer(Answer answer) {
      if (answer.taken() != null) {
        result.complete(answer.taken());
      } else {
        result.completeExceptionally(ErrorCode.ofNumber(answer.code()).refusal(answer.reason()));
      }
    }
  }

  private final Function<Batch, CompletableFuture<Answers>> coordinator;

  // Guarded by this.
  private final Queue<Caller> waiting = new ArrayDeque<>();
  private boolean underWay;

  /** {@code coordinator} must not throw, and its result must complete, if only by a timeout. */
  TakeBatcher(Function<Batch, CompletableFuture<Answers>> coordinator) {
    this.coordinator = coordinator;
  }

  CompletableFuture<Taken> take(Take take) {
    Caller caller = new Caller(take, new CompletableFuture<>());
    synchronized (this) {
      waiting.add(caller);
      if (underWay) {
        return caller.result();
      }
      underWay = true;
    }
    sendNext();
    return caller.result();
  }

  private void sendNext() {
    List<Caller> callers = nextBatch();
    if (callers.isEmpty()) {
      return;
    }
    coordinator
        .apply(new Batch(callers.stream().map(Caller::take).toList()))
        .whenComplete(
            (reply, failure) -> {
              if (failure != null) {
                fail(callers, Refusal.of(failure));
                return;
              }
              sendNext();
              for (int i = 0; i < callers.size(); i++) {
                callers.get(i).answer(reply.answers().get(i));
              }
            });
  }

  private synchronized List<Caller> nextBatch() {
    List<Caller> callers = new ArrayList<>();
    int chars = 0;
    while (!waiting.isEmpty() && callers.size() < MAX_TAKES) {
      Take next = waiting.element().take();
      chars += next.queue().length() + next.source().length();
      if (chars > MAX_CHARS && !callers.isEmpty()) {
        break;
      }
      callers.add(waiting.remove());
    }
    underWay = !callers.isEmpty();
    return callers;
  }

  /**
   * If the coordinator is out of reach, those who wait are told to retry too. Their clients then
   * try another node, rather than sit out one timeout after another here.
   */
  private void fail(List<Caller> callers, Refusal refusal) {
    List<Caller> failed = new ArrayList<>(callers);
    if (refusal.code() == ErrorCode.RETRY) {
      synchronized (this) {
        failed.addAll(waiting);
        waiting.clear();
      }
    }
    sendNext();
    failed.forEach(caller -> caller.result().completeExceptionally(refusal));
  }
}
