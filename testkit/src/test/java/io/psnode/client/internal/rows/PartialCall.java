package io.psnode.client.internal.rows;

import io.psnode.client.internal.call.EventLoop;
import java.util.List;
import java.util.stream.IntStream;

/** A call of which only some shards hear. */
public final class PartialCall {
  private PartialCall() {}

  public static void run(
      EventLoop loop,
      RowClient rows,
      List<TableOperation> operations,
      StepContext context,
      int... shards) {
    RowCall call = rows.calls.batch(operations, context, rows.deadline());
    call.tasks.removeIf(task -> IntStream.of(shards).noneMatch(shard -> shard == task.shard));
    loop.run(call);
  }
}
